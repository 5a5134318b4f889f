
// ---- The grading page. labelling/grading_page.py describes the data. ----
const DOUBLE_TAP = { milliseconds: 500, pixels: 30 };
const pairs = data.pairs.map(([query, doc, start]) => ({ query: data.queries[query], doc: data.documents[doc], start }));
const total = pairs.length;
const buttons = [...byId("grades").children];
const field = byId("number");
const isContinuous = !data.allowed; // then any number up to data.top may be typed

let grader = "";
let grades = pairs.map(() => null);
let place = 0;
let changes = []; // for undo, the latest last: {at, before}
let typing = null; // the change that the number in the field is making
let lastTap = null;
const undownloaded = new Set(); // the graders who have changed a grade since their last download

const ungraded = () => grades.filter((grade) => grade === null).length;
const isGrade = (value) =>
  typeof value === "number" && (data.allowed ? data.allowed.includes(value) : value >= 0 && value <= data.top);

/** A number as people type it, also with a decimal comma or a Chinese keyboard. NaN if it is none, or unclear. */
function numberOf(text) {
  const plain = text.normalize("NFKC").trim();
  const couldBeThousands = data.top >= 1000 && /,\d{3}$/.test(plain);
  const number = plain.replace(/[,。]/, ".");
  return /^(\d+\.?\d*|\.\d+)$/.test(number) && !couldBeThousands ? Number(number) : NaN;
}

// ---- Storage. Each grade is an item of its own, so it follows its pair to any page, and tabs never undo each other.

const unstored = new Map(); // what the browser refused to store

function read(key) {
  if (unstored.has(key)) return unstored.get(key);
  try {
    return JSON.parse(localStorage.getItem(`retrieval-eval:${key}`));
  } catch {
    return null; // write() finds out whether storage works
  }
}

function write(key, value) {
  try {
    localStorage.setItem(`retrieval-eval:${key}`, JSON.stringify(value));
    unstored.delete(key);
  } catch {
    unstored.set(key, value);
    byId("unsaved").hidden = false;
  }
}

const keyOf = (name, ...rest) => JSON.stringify([data.scope, name.toLowerCase(), ...rest]);

/** The grades stored under a pair's ids, as [question's digest, document's digest, grade], the latest first. */
function versionsOf(name, { query, doc }) {
  const versions = read(keyOf(name, query.id, doc.id));
  return Array.isArray(versions) ? versions.filter(Array.isArray) : [];
}

const isExactly = ({ query, doc }, [asked, shown]) => asked === query.digest && shown === doc.digest;

/** Other projects use the same ids, so the texts must agree too, where both pages have them. */
function storedVersion(name, pair) {
  const agree = (one, other) => !one || !other || one === other;
  const couldBe = ([asked, shown]) => agree(asked, pair.query.digest) && agree(shown, pair.doc.digest);
  return versionsOf(name, pair).find(couldBe);
}

function store(pair, grade) {
  const others = versionsOf(grader, pair).filter((version) => !isExactly(pair, version));
  write(keyOf(grader, pair.query.id, pair.doc.id), [[pair.query.digest, pair.doc.digest, grade], ...others]);
}

function gradesOf(name) {
  const stored = pairs.map((pair) => storedVersion(name, pair)?.[2]);
  return stored.map((grade) => (isGrade(grade) ? grade : null));
}

function knownGraders() {
  const names = read("graders");
  return Array.isArray(names) ? names.filter((name) => typeof name === "string") : [];
}

/** The grader outlives a reload, but not the tab: whoever opens the page next is asked for a name. */
function tabGrader(name) {
  try {
    if (name) sessionStorage.setItem(`retrieval-eval:${data.key}`, name);
    return sessionStorage.getItem(`retrieval-eval:${data.key}`);
  } catch {
    return null;
  }
}

// ---- Pages of version 1 stored one list of grades, by place and without a name.

function oldGrades(page) {
  const list = read(page.key)?.grades;
  const ofIds = ([queryId, asked, docId, shown]) => ({
    query: { id: queryId, digest: asked },
    doc: { id: docId, digest: shown },
  });
  const itsPairs = page.pairs?.map(ofIds) ?? pairs;
  if (list?.length !== itsPairs.length) return [];
  return itsPairs.map((pair, at) => ({ pair, grade: list[at] })).filter(({ grade }) => isGrade(grade));
}

const ownerOf = (page) => read(`owner:${page.key}`);

function takeOldGrades(claimed) {
  for (const page of data.oldPages) {
    const found = oldGrades(page);
    if (claimed && found.length && !ownerOf(page)) write(`owner:${page.key}`, grader.toLowerCase());
    if (ownerOf(page) !== grader.toLowerCase()) continue;
    for (const { pair, grade } of found) {
      if (!storedVersion(grader, pair)) store(pair, grade);
    }
  }
}

// ---- The three screens

function tell(words, isTrouble = false) {
  byId("status").textContent = words;
  byId("status").classList.toggle("trouble", isTrouble);
}

const isShown = (screen) => !byId(screen).hidden;

function showScreen(screen) {
  for (const id of ["welcome", "work", "finish"]) byId(id).hidden = id !== screen;
  typing = null;
  tell("");
  showProgress();
}

function showProgress() {
  if (!grader) return;
  const open = ungraded();
  for (const id of ["help", "download", "progress"]) byId(id).hidden = false;
  byId("tally").textContent = say("progress", { name: grader, n: total - open, total });
  Object.assign(byId("progress"), { max: total, value: total - open });
  for (const button of buttons) button.setAttribute("aria-pressed", Number(button.dataset.grade) === grades[place]);
  byId("previous").disabled = place === 0;
  byId("open").disabled = open === 0;
  byId("clear").disabled = grades[place] === null;
  byId("undo").disabled = changes.length === 0;
}

function showWelcome() {
  const offers = [];
  for (const name of knownGraders()) {
    const n = gradesOf(name).filter((grade) => grade !== null).length;
    if (!n || name === grader) continue;
    const button = Object.assign(document.createElement("button"), { type: "button" });
    button.textContent = say("goOnAs", { name, n, total });
    button.onclick = () => start(name, false);
    offers.push(button);
  }
  byId("known").replaceChildren(...offers);

  const unnamed = data.oldPages.filter((page) => !ownerOf(page)).map((page) => oldGrades(page).length);
  const n = Math.max(0, ...unnamed); // two of them may be one page
  byId("unnamed").hidden = n === 0;
  byId("unnamed-text").textContent = say("unnamed", { n });
  byId("name").value = grader;
  showScreen("welcome");
  byId("welcome").focus();
}

function showPair(to, status = "") {
  const before = pairs[place].query;
  const keepsFocus = isShown("work");
  place = to;
  const { query, doc } = pairs[place];
  const shown = {
    "query-id": query.text && query.text !== query.id ? query.id : "",
    "new-query": query === before ? "" : say("newQuery"),
    place: say("place", { n: place + 1, total }),
    query: query.text || query.id,
    "doc-id": doc.id,
    "doc-title": doc.title,
    "doc-text": doc.text || (doc.title ? "" : say("noText")),
    "doc-gap": doc.gap ? say("gap", { n: doc.gap }) : "",
    "doc-end": doc.end,
  };
  for (const [id, words] of Object.entries(shown)) byId(id).textContent = words;
  byId("doc-text").classList.toggle("absent", !doc.text);
  field.value = grades[place] ?? "";
  showScreen("work");
  tell(status || (grades[place] === null ? "" : gradeInWords(place)));
  byId("document").scrollTop = byId("query").scrollTop = 0;
  if (document.activeElement === field) field.select();
  else if (!keepsFocus || document.activeElement.disabled) byId("document").focus();
  write(keyOf(grader, data.key), place);
}

function showFinish(savedAs = "") {
  const open = ungraded();
  byId("outcome").textContent = open ? say("partDone", { n: total - open, total }) : say("done");
  byId("gaps").textContent = open ? say("gaps", { n: open }) : "";
  byId("saved").textContent = savedAs ? say("saved", { name: savedAs }) : say("toSave");
  byId("resume").textContent = open ? say("goOn") : say("review");
  byId("save").classList.toggle("ready", !savedAs);
  showScreen("finish");
  byId("finish").focus();
}

// ---- Who grades

/** Only what is safe in a file's name and in a cell. */
const cleanName = (text) =>
  text.normalize("NFC").replace(/[^\p{L}\p{M}\p{N}._·@-]+/gu, " ").replace(/^[ .@_-]+/, "").trim();

function signIn(name, claimed) {
  const known = knownGraders();
  const usual = known.find((each) => each.toLowerCase() === name.toLowerCase());
  if (!usual) write("graders", [...known, name]);
  if ((usual ?? name) !== grader) changes = [];
  grader = usual ?? name;
  tabGrader(grader);
  takeOldGrades(claimed);
  grades = gradesOf(grader);
}

/** Go on where the grader stopped, or at the first ungraded pair of a page that is new to them. */
function resume() {
  if (history.state === "help") history.replaceState("work", "");
  else if (history.state !== "work") history.pushState("work", ""); // so that a stray Back stays on the page
  const stopped = read(keyOf(grader, data.key));
  if (!ungraded()) showFinish();
  else showPair(grades[stopped] === null ? Number(stopped) : grades.indexOf(null));
}

function start(name, claimed) {
  if (!name) {
    byId("name").focus();
    return tell(say("needName"), true);
  }
  signIn(name, claimed);
  resume();
}

function showHelp() {
  if (history.state === "work") history.pushState("help", "");
  showWelcome();
}

function askForNextGrader() {
  showHelp();
  byId("name").value = "";
}

const typedName = () => cleanName(byId("name").value);
const claims = () => isShown("unnamed") && byId("claim").checked;

// ---- Grading

function gradeInWords(at) {
  return grades[at] === null ? say("cleared", { n: at + 1 }) : say("graded", { n: at + 1, grade: `${grades[at]}` });
}

function set(at, grade) {
  grades[at] = grade;
  store(pairs[at], grade);
  undownloaded.add(grader);
}

/** Only an ungraded pair comes up by itself, so that the next key cannot overwrite a finished one. */
function showNextOpen(status = "") {
  const later = grades.indexOf(null, place + 1);
  if (later >= 0) showPair(later, status);
  else if (ungraded()) showPair(grades.indexOf(null), `${status} ${say("skipped")}`.trim());
  else showFinish();
}

function give(grade) {
  if (!typing) changes.push({ at: place, before: grades[place] });
  set(place, grade);
  if (grade === null) showPair(place, gradeInWords(place));
  else showNextOpen(gradeInWords(place));
}

function undo() {
  if (!changes.length) return;
  const { at, before } = changes.pop();
  set(at, before);
  showPair(at, gradeInWords(at));
}

/** A number counts as it is typed, so nothing rests on Enter. While it is no grade, the pair has its former one. */
function onTyping() {
  if (!typing) {
    typing = { at: place, before: grades[place] };
    changes.push(typing);
  }
  const number = numberOf(field.value);
  const isEmpty = !field.value.trim();
  if (isGrade(number) || isEmpty) {
    set(place, isEmpty ? null : number);
    tell(gradeInWords(place));
  } else {
    set(place, typing.before);
    tell(say("noGrade"), true);
  }
  showProgress();
}

function confirmTyped() {
  if (isGrade(numberOf(field.value))) showNextOpen(gradeInWords(place));
  else tell(say("noGrade"), true);
}

// ---- The file

function download() {
  const name = /^\p{L}/u.test(grader) ? grader : `'${grader}`; // or a spreadsheet would make 7 of 007
  const lines = pairs.map(({ query, doc, start }, at) => `${start}${grades[at] ?? ""}${query.cell}${doc.cell},${name}\r\n`);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([data.header, ...lines], { type: "text/csv;charset=utf-8" }));
  link.download = `${data.kind}-${grader.replaceAll(" ", "-")}-${data.key.slice(0, 8)}.csv`;
  link.click();
  undownloaded.delete(grader);
  showFinish(link.download);
}

/** The rows of a CSV text, as objects by the names in its first line. */
function rowsOf(text) {
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const cell = new RegExp(`(?:"([^"]*(?:""[^"]*)*)"|([^${separator}\\r\\n]*))(${separator}|\\r\\n?|\\n|$)`, "gy");
  const lines = [[]];
  for (const [, quoted, bare, end] of text.matchAll(cell)) {
    lines.at(-1).push(quoted?.replaceAll('""', '"') ?? bare.trim());
    if (end !== separator) lines.push([]);
  }
  const [header, ...rest] = lines;
  return rest.map((cells) => Object.fromEntries(header.map((name, column) => [name, cells[column] ?? ""])));
}

/** A cell without the apostrophe that read/sheets.py puts before it. */
function unguarded(cell = "") {
  try {
    if (cell.startsWith("'\"")) return JSON.parse(cell.slice(1));
  } catch {
    // then the quote is a part of the text
  }
  return cell.replace(/^'/, "");
}

/** The file's grades for this page, as {at, grade}. A row with the same ids but another question is not for it. */
function gradesIn(rows) {
  const places = new Map(pairs.map(({ query, doc }, at) => [JSON.stringify([query.id, doc.id]), at]));
  const letters = (cell = "") => cell.replace(/[^\p{L}\p{N}]/gu, "");
  const found = [];
  for (const row of rows) {
    const at = places.get(JSON.stringify([unguarded(row.query_id), unguarded(row.doc_id)]));
    if (at === undefined) continue;
    const [theirs, ours] = [letters(row.query), letters(pairs[at].query.cell)];
    if (!theirs || !ours || theirs === ours) found.push({ at, grade: numberOf(row.grade) });
  }
  return found;
}

/** Add a saved file's grades. One that this browser has already stays, since the file still holds the other. */
function load(text) {
  const rows = rowsOf(text).filter((row) => row.grade);
  const found = gradesIn(rows);
  if (!found.length) return tell(say("notOurs"), true);
  if (!found.every(({ grade }) => isGrade(grade))) return tell(say("otherScale"), true);
  const names = new Set(rows.map((row) => cleanName(row.grader ?? "")));
  if (names.size > 1) return tell(say("severalGraders"), true);
  const name = [...names][0] || typedName();
  if (!name) return start("");

  signIn(name, claims());
  let differing = 0;
  for (const { at, grade } of found) {
    if (grades[at] === null) set(at, grade);
    else if (grades[at] !== grade) differing += 1;
  }
  resume();
  const told = [say("loaded", { name: grader, n: found.length - differing })];
  if (differing) told.push(say("differing", { n: differing }));
  if (rows.length > found.length) told.push(say("strangers", { n: rows.length - found.length }));
  tell(told.join(" "));
}

async function onFile() {
  const [file] = byId("file").files;
  if (!file) return;
  const text = await file.text().catch(() => "");
  byId("file").value = ""; // so that the same file can be chosen again
  load(text);
}

// ---- Keys, clicks and taps

const MOVES = {
  previous: () => showPair(Math.max(0, place - 1)),
  next: () => (place + 1 < total ? showPair(place + 1) : showFinish()),
  open: () => showNextOpen(),
  clear: () => grades[place] !== null && give(null),
  undo,
};
const KEYS = { arrowleft: MOVES.previous, arrowright: MOVES.next, n: MOVES.open, c: MOVES.clear, u: MOVES.undo };
const SCROLLS = { arrowdown: 0.15, arrowup: -0.15, pagedown: 0.85, pageup: -0.85, " ": 0.85 }; // of the text's box

function scrollText(event, key) {
  const text = byId("document");
  text.scrollTop += SCROLLS[key] * text.clientHeight * (key === " " && event.shiftKey ? -1 : 1);
}

/** What a key does on a pair, or nothing if the browser should have it. */
function actionOf(event, key) {
  const { target } = event;
  const isBrowsers = key === " " ? target.matches("button") : target.id === "query";
  if (Object.hasOwn(SCROLLS, key)) return isBrowsers ? null : () => scrollText(event, key);
  if (target === field && typing && key.startsWith("arrow")) return null; // it moves the caret
  if (Object.hasOwn(KEYS, key)) return KEYS[key];
  const button = !isContinuous && buttons.find((each) => each.dataset.grade === key);
  return button ? () => give(Number(key)) : null;
}

function onKey(event) {
  if (!event.key || !isBare(event)) return;
  const key = event.key.toLowerCase();
  const isHeld = event.repeat && (key === "enter" || (isShown("work") && /^[\dncu]$/.test(key)));
  if (isHeld) return event.preventDefault(); // it would grade pairs unseen
  if (isShown("finish") && key === "u") return undo();
  if (isShown("finish") && key === "arrowleft") return showPair(place);
  if (!isShown("work")) return;
  if (isContinuous && event.target !== field && /^[\d.,]$/.test(key)) {
    field.focus(); // and the browser types the key there
    return field.select();
  }
  const action = actionOf(event, key);
  if (!action) return;
  event.preventDefault();
  action();
}

/** The second half of a double tap would land on a pair, or a screen, that nobody has seen yet. */
function dropSecondTap(event) {
  const button = event.target.closest("button");
  if (!event.detail || !button) return; // a key's click has no detail
  const previous = lastTap;
  const tap = { button, time: event.timeStamp, x: event.clientX, y: event.clientY };
  const isSoon = previous && tap.time - previous.time < DOUBLE_TAP.milliseconds;
  const isNear = isSoon && Math.hypot(tap.x - previous.x, tap.y - previous.y) < DOUBLE_TAP.pixels;
  const isSecond = isNear || (isSoon && button === previous.button) || event.detail === 2;
  const isPaging = button === previous?.button && ["previous", "next"].includes(button.id);
  if (isSecond && !isPaging) {
    event.preventDefault();
    event.stopPropagation();
  } else {
    lastTap = tap;
  }
  if (isShown("work")) byId("document").focus(); // or Space would press this button again
}

/** Take in what another tab has stored. */
function refresh() {
  if (!grader) return;
  grades = gradesOf(grader);
  if (!typing) field.value = grades[place] ?? "";
  showProgress();
}

function listen() {
  const onSubmit = (action) => (event) => {
    event.preventDefault();
    action();
  };
  for (const [id, move] of Object.entries(MOVES)) byId(id).onclick = move;
  for (const button of buttons) button.onclick = () => give(Number(button.dataset.grade));
  byId("help").onclick = showHelp;
  byId("other").onclick = askForNextGrader;
  byId("download").onclick = byId("save").onclick = download;
  byId("resume").onclick = () => (ungraded() ? resume() : showPair(0));
  byId("load").onclick = () => byId("file").click();
  byId("file").onchange = onFile;
  byId("sign-in").onsubmit = onSubmit(() => start(typedName(), claims()));
  byId("typed").onsubmit = onSubmit(confirmTyped);
  field.oninput = onTyping;
  addEventListener("keydown", onKey);
  addEventListener("click", dropSecondTap, { capture: true });
  addEventListener("popstate", () => (grader && history.state === "work" ? resume() : showWelcome()));
  addEventListener("storage", refresh);
  addEventListener("pageshow", refresh);
  addEventListener("beforeunload", (event) => {
    if (unstored.size && undownloaded.size) event.preventDefault();
  });
}

if (total) {
  byId("sign-in").hidden = byId("load").hidden = false;
  byId("typed").hidden = !isContinuous;
  listen();
  write("graders", knownGraders()); // to learn, before any work is done, whether storage works
  if (tabGrader()) start(tabGrader(), false);
  else showWelcome();
} else {
  tell(say("empty"), true);
}


// ---- The grading page. scripts/_grading_page.py describes the data. ----
const STORE = `retrieval-eval:${data.key}`;
const total = data.pairs.length;
const buttons = [...byId("grades").children];
const field = byId("number");
const earlier = []; // [place, the grade that it had], the latest last
let grades = data.pairs.map(() => null);
let place = 0;
let stored = true;
let downloaded = true;

const isGrade = (value) => typeof value === "number" && value >= 0 && value <= data.top;
const ungraded = () => grades.filter((grade) => grade === null).length;

// ---- Storage

function storageFailed() {
  stored = false;
  byId("unsaved").hidden = false;
  byId("kept").hidden = true;
}

/** Take in what is stored, which another tab may have added to. Returns the place where work stopped. */
function load() {
  try {
    const saved = stored && JSON.parse(localStorage.getItem(STORE));
    if (saved?.grades?.length !== total) return 0;
    grades = saved.grades.map((grade) => (isGrade(grade) ? grade : null));
    return data.pairs[saved.place] ? +saved.place : 0;
  } catch {
    return 0; // save() finds out whether storage works
  }
}

function save() {
  try {
    if (stored) localStorage.setItem(STORE, JSON.stringify({ grades, place }));
  } catch {
    storageFailed();
  }
}

// ---- Showing a pair

function showProgress() {
  byId("tally").textContent = say("progress", { n: total - ungraded(), total });
  Object.assign(byId("progress"), { max: total, value: total - ungraded() });
  byId("download").classList.toggle("ready", !ungraded());
  for (const button of buttons) button.setAttribute("aria-pressed", +button.dataset.grade === grades[place]);
  const idle = { previous: !place, next: place === total - 1, open: !ungraded(), clear: grades[place] === null, undo: !earlier.length };
  for (const [id, disabled] of Object.entries(idle)) byId(id).disabled = disabled;
}

function go(to, status = "") {
  const before = data.pairs[place][0];
  place = Math.max(0, Math.min(to, total - 1));
  const [query, doc] = data.pairs[place];
  const [queryId, queryText] = data.queries[query];
  const [docId, title, text] = data.documents[doc];
  const shown = {
    "query-id": queryText && queryText !== queryId ? queryId : "",
    "new-query": query === before ? "" : say("newQuery"),
    place: say("place", { n: place + 1, total }),
    query: queryText || queryId,
    "doc-id": docId,
    "doc-title": title,
    "doc-text": text || (title ? "" : say("noText")),
    status,
  };
  for (const [id, words] of Object.entries(shown)) byId(id).textContent = words;
  byId("doc-text").classList.toggle("absent", !text);
  byId("document").scrollTop = 0;
  field.value = grades[place] ?? "";
  if (!buttons.length || document.activeElement === field) {
    field.focus();
    field.select();
  }
  showProgress();
  save();
}

// ---- Actions

function set(at, value) {
  grades[at] = value;
  downloaded = false;
  return value === null ? say("cleared", { n: at + 1 }) : say("graded", { n: at + 1, grade: `${value}` });
}

function grade(value) {
  earlier.push([place, grades[place]]);
  const told = set(place, value);
  if (value === null) return go(place, told);
  const note = !ungraded() ? say("done") : place === total - 1 ? say("end", { n: ungraded() }) : "";
  go(place + 1, `${told} ${note}`);
}

function undo() {
  if (!earlier.length) return;
  const [at, value] = earlier.pop();
  go(at, set(at, value));
}

function nextOpen(status) {
  const later = grades.indexOf(null, place + 1);
  if (ungraded()) go(later < 0 ? grades.indexOf(null) : later, status);
}

function download() {
  if (data.audit && ungraded()) return go(grades.indexOf(null), say("gaps", { n: ungraded() }));
  const lines = data.pairs.map(([query, , start], at) => start + (grades[at] ?? "") + data.queries[query][2]);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([data.header, lines.join("")], { type: "text/csv;charset=utf-8" }));
  link.download = `${data.audit ? "audit" : "grades"}-${data.key.slice(0, 8)}.csv`;
  link.click();
  downloaded = true;
  byId("status").textContent = say("downloaded", { n: total - ungraded(), total });
}

/** Each action starts from what is stored, so that two tabs never undo each other's work. */
function act(action) {
  load();
  action();
}

const ACTIONS = {
  previous: () => go(place - 1),
  next: () => go(place + 1),
  open: () => nextOpen(),
  clear: () => grades[place] !== null && grade(null),
  undo,
  download,
};
const KEYS = { arrowleft: "previous", arrowright: "next", n: "open", c: "clear", u: "undo" };

function onKey(event) {
  const key = event.key.toLowerCase();
  const inField = event.target === field;
  const editing = inField && field.value !== `${grades[place] ?? ""}`;
  const button = !inField && buttons.find((each) => each.dataset.grade === key);
  if (!isBare(event) || !(button || (key in KEYS && !(editing && key.startsWith("arrow"))))) return;
  event.preventDefault();
  if (event.repeat && !key.startsWith("arrow")) return; // a held key must not grade pairs unseen
  act(button ? () => grade(+key) : ACTIONS[KEYS[key]]);
}

if (total) {
  byId("work").hidden = byId("download").disabled = false;
  for (const [id, action] of Object.entries(ACTIONS)) byId(id).onclick = () => act(action);
  for (const button of buttons) button.onclick = () => act(() => grade(+button.dataset.grade));
  byId("typed").onsubmit = (event) => {
    event.preventDefault();
    if (isGrade(field.valueAsNumber)) act(() => grade(field.valueAsNumber));
  };
  addEventListener("keydown", onKey);
  addEventListener("storage", () => act(showProgress));
  addEventListener("beforeunload", (event) => stored || downloaded || event.preventDefault());
  place = load();
  go(place, ungraded() ? "" : say("done"));
} else {
  byId("status").textContent = say("empty");
}


// ---- The query explorer. scripts/_explorer.py describes the data. ----
const ROW = 56; // pixels. Only the rows in view exist, so any number of queries is quick
const TIE = 5e-10;
const control = Object.fromEntries(["search", "first", "second", "category", "show", "sort"].map((id) => [id, byId(id)]));
const compares = data.runs.length > 1;
const queries = data.queries.map(([id, text, category, weight, docs, labels, unlisted, lists, texts]) => ({
  id, text, category, weight, docs, labels, unlisted, texts,
  lists: lists.map(([score, top, marks, more]) => ({ score, top, marks, ...more })),
  words: fold(`${id} ${text}`),
}));
let visible = [];
let current = null;

function fold(text) {
  return text.normalize("NFKC").toLowerCase();
}

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

/** Users' text, in its own direction. */
function theirs(tag, className, ...children) {
  return Object.assign(make(tag, className, ...children), { dir: "auto" });
}

// ---- Comparing two lists

const chosenRuns = () => (compares ? [control.first, control.second] : [control.first]).map((each) => +each.value);
const listsOf = (query, runs = chosenRuns()) => runs.map((run) => query.lists[run]);
/** Two chunkings reuse ids, so there a result is the same only if its text is too. */
const identity = (query, doc) => (data.passages ? doc : query.docs[doc]);
const textOf = (query, doc) => data.texts[query.texts[doc]] ?? "";

function rankIn(query, list, doc) {
  const same = (other) => identity(query, other) === identity(query, doc);
  return list.top.findIndex(same) + 1 || list.ranks?.find(([other]) => same(other))?.[1] || 0;
}

/** What the list of queries shows, filters and sorts by. */
function outcome(query, runs) {
  const [before, after = before] = listsOf(query, runs);
  const found = { query, score: after.score, unanswered: [before, after].some((list) => list.error || list.missing) };
  if (data.metric) {
    const delta = after.score === null ? null : after.score - before.score;
    // Causes are worked out against the baseline only.
    return { ...found, delta: delta && (Math.abs(delta) > TIE ? delta : 0), causes: (!runs[0] && after.causes) || [] };
  }
  const [old, fresh] = [before, after].map((list) => list.top.map((doc) => identity(query, doc)));
  const union = new Set([...old, ...fresh]).size;
  const moved = Math.max(old.length, fresh.length) - old.filter((doc, place) => doc === fresh[place]).length;
  return { ...found, moved, jaccard: union ? (old.length + fresh.length - union) / union : 1, causes: [] };
}

function figureOf({ score, delta, jaccard }) {
  if (!data.metric) return make("span", "figure", compares && jaccard.toFixed(2));
  if (score === null) return make("span", "level", "–");
  if (!compares) return make("span", "figure", score.toFixed(4));
  if (!delta) return make("span", "figure level", "0");
  return make("span", `figure ${delta > 0 ? "gain" : "loss"}`, (delta > 0 ? "+" : "−") + Math.abs(delta).toFixed(4));
}

// ---- Filters and orders, each by the key of its name in data.words

const FILTERS = {
  all: () => true,
  ...(compares && data.metric && {
    worse: (each) => each.delta < 0,
    better: (each) => each.delta > 0,
    same: (each) => each.delta === 0,
  }),
  ...(compares && !data.metric && { changed: (each) => each.moved > 0, same: (each) => !each.moved }),
  unanswered: (each) => each.unanswered,
  ...(data.metric && { unscored: (each) => each.score === null }),
};
const scoredFirst = (key, sign) => (a, b) => (a[key] === null) - (b[key] === null) || sign * (a[key] - b[key]);
const ORDERS = {
  ...(compares && data.metric && { byLoss: scoredFirst("delta", 1), byGain: scoredFirst("delta", -1) }),
  ...(compares && !data.metric && { byChange: (a, b) => a.jaccard - b.jaccard || b.moved - a.moved }),
  ...(data.metric && { byLow: scoredFirst("score", 1), byHigh: scoredFirst("score", -1) }),
  ...(queries.some((query) => query.weight !== null) && { byWeight: (a, b) => b.query.weight - a.query.weight }),
  byId: () => 0,
};
const categories = [...new Set(queries.map((query) => query.category))].sort();

function offer(select, options) {
  const kept = select.value;
  select.replaceChildren();
  for (const [value, label] of options) select.append(new Option(label, value));
  if (options.some(([value]) => String(value) === kept)) select.value = kept;
  select.parentElement.hidden = options.length < 2;
}

/** Filter and sort anew. The chosen query stays if `keep` says so and it is still there. */
function refresh(keep) {
  const runs = chosenRuns();
  const terms = fold(control.search.value).split(/\s+/).filter(Boolean);
  const doc = control.search.value.trim();
  const category = categories[control.category.value];
  const found = queries
    .filter((query) => category === undefined || query.category === category)
    .filter((query) => terms.every((term) => query.words.includes(term)) || query.docs.includes(doc))
    .map((query) => outcome(query, runs));
  const tests = [
    ...Object.entries(FILTERS).map(([key, test]) => [key, say(key), test]),
    ...data.causes.map((words, cause) => [`cause-${cause}`, words, (each) => each.causes.includes(cause)]),
  ].map(([key, label, test]) => ({ key, label, members: found.filter(test) }));
  const offered = tests.filter(({ key, members }) => members.length || key === "all" || key === control.show.value);
  offer(control.show, offered.map(({ key, label, members }) => [key, `${label} (${members.length})`]));
  control.show.parentElement.hidden = false;
  visible = tests.find(({ key }) => key === control.show.value).members.sort(ORDERS[control.sort.value]);
  byId("count").textContent = say("count", { n: visible.length, total: queries.length });
  byId("rows").style.height = `${visible.length * ROW}px`;
  choose(Math.max(0, keep ? visible.findIndex((each) => each.query === keep) : 0));
}

// ---- The list of queries

function drawRows() {
  const box = byId("queries");
  const start = Math.max(0, Math.floor(box.scrollTop / ROW) - 5);
  const rows = visible.slice(start, start + Math.ceil(box.clientHeight / ROW) + 10).map((each, offset) => {
    const place = start + offset;
    const row = make("div", "row", theirs("span", "clamp", each.query.text || each.query.id), figureOf(each));
    row.id = `row-${place}`;
    row.style.top = `${place * ROW}px`;
    const aria = { selected: each === current, posinset: place + 1, setsize: visible.length };
    for (const [name, value] of Object.entries(aria)) row.setAttribute(`aria-${name}`, value);
    row.setAttribute("role", "option");
    row.onclick = () => pick(place);
    return row;
  });
  byId("rows").replaceChildren(...rows);
  box.setAttribute("aria-activedescendant", rows.find((row) => row.ariaSelected === "true")?.id ?? "");
}

function choose(place) {
  const box = byId("queries");
  current = visible[place] ?? null;
  box.scrollTop = Math.min(place * ROW, Math.max(box.scrollTop, (place + 1) * ROW - box.clientHeight));
  drawRows();
  byId("detail").replaceChildren(...(current ? detail(current) : [make("p", "level", say("noMatch"))]));
  byId("detail").scrollTop = 0;
}

function linkTo(query) {
  const [a, b = a] = chosenRuns().map((run) => data.runs[run]);
  return `#${new URLSearchParams({ q: query.id, a, b })}`;
}

function remember() {
  try {
    if (current) history.replaceState(null, "", linkTo(current.query));
  } catch {
    // A sandboxed frame has no address to change.
  }
}

function pick(place) {
  choose(Math.max(0, Math.min(place, visible.length - 1)));
  remember();
}

// ---- One query

function badge(mark) {
  if (mark === "?") return make("span", "badge unjudged", say("unjudged"));
  if (Number.isNaN(+mark)) return make("span", "badge partial", mark);
  return make("span", +mark ? "badge relevant" : "badge", say("grade", { grade: mark }));
}

/** In the first list, where a result went; in the second, where it came from. */
function move(rank, other, isFirst) {
  if (other === rank) return null;
  if (!other) return make("span", `move ${isFirst ? "loss" : "gain"}`, isFirst ? `× ${say("left")}` : `+ ${say("entered")}`);
  const rose = isFirst ? other < rank : rank < other;
  const words = say(isFirst ? "to" : "from", { rank: other });
  return make("span", `move ${rose ? "gain" : "loss"}`, `${rose ? "↑" : "↓"} ${words}`);
}

/** A text, folded to two lines unless it has matches. Their ranges count code points, as Python does. */
function excerpt(text, ranges = []) {
  const letters = Array.from(text);
  const body = theirs("div", "");
  let at = 0;
  for (const [start, end] of ranges) {
    body.append(letters.slice(at, start).join(""), make("mark", "", letters.slice(start, end).join("")));
    at = end;
  }
  body.append(letters.slice(at).join(""));
  const box = make("div", "excerpt", body);
  const wide = text.match(/[\u2e80-\uffef]/g)?.length ?? 0;
  if (ranges.length || letters.length + wide < 130) return box;
  const button = make("button", "");
  button.onclick = () => {
    const folded = box.classList.toggle("folded");
    body.className = folded ? "clamp" : "";
    button.textContent = say(folded ? "more" : "less");
    button.setAttribute("aria-expanded", !folded);
  };
  button.onclick();
  box.append(button);
  return box;
}

function column(query, run, other, isFirst) {
  const list = query.lists[run];
  const marks = list.marks.split(" ");
  const results = list.top.map((doc, place) => {
    const nameless = data.passages && query.docs[doc].startsWith("text:") && textOf(query, doc);
    const id = Object.assign(make("bdi", "id", !nameless && query.docs[doc]), { title: query.docs[doc] });
    const moved = other && move(place + 1, rankIn(query, other, doc), isFirst);
    const head = make("div", "result-head", id, moved, data.labelled && badge(marks[place]));
    const text = textOf(query, doc) && excerpt(textOf(query, doc), list.matches?.[place]);
    const item = make("li", "result", make("span", "rank", `${place + 1}`), head, text);
    item.dataset.doc = identity(query, doc);
    item.onmouseenter = item.onmouseleave = ({ type }) => {
      for (const twin of byId("detail").querySelectorAll(".result")) {
        twin.classList.toggle("twin", type === "mouseenter" && twin.dataset.doc === item.dataset.doc);
      }
    };
    return item;
  });
  const trouble = list.error ? say("error", list) : list.missing ? say("missing") : !results.length && say("empty");
  const score = list.score !== null && make("span", "figure", `${data.metric} ${list.score.toFixed(4)}`);
  const title = make("h4", "", make("bdi", "", data.runs[run]), score);
  return make("div", "", title, trouble && make("p", "notice", trouble), make("ol", "", ...results));
}

/** What should have been found, and where each run has it, at any depth. */
function labelTable(query) {
  const row = (tag, ...cells) => make("tr", "", ...cells.map((cell) => make(tag, "", cell)));
  const rows = query.labels.map(([doc, grade]) => {
    const text = textOf(query, doc) && excerpt(textOf(query, doc));
    const ranks = listsOf(query).map((list) => rankIn(query, list, doc));
    const cells = ranks.map((rank) => (rank ? say("rank", { rank }) : make("span", "level", say("absent"))));
    return row("td", make("div", "", theirs(data.passages ? "div" : "b", "", query.docs[doc]), text), `${grade}`, ...cells);
  });
  const head = row("th", say("labels"), say("gradeHead"), ...chosenRuns().map((run) => make("bdi", "", data.runs[run])));
  return make("table", "labels", make("thead", "", head), make("tbody", "", ...rows));
}

function detail(found) {
  const { query } = found;
  const runs = chosenRuns();
  const lists = listsOf(query);
  // Lists of two chunkings may share no result, and then every one would be marked as gone or new.
  const related = compares && (!data.passages || lists[0].top.some((doc) => lists[1].top.includes(doc)));
  const columns = runs.map((run, side) => column(query, run, related && lists[1 - side], !side));
  const facts = [
    compares && found.score !== null && figureOf(found),
    data.metric && found.score === null && make("span", "", say("unscored")),
    ...found.causes.map((cause) => make("span", "cause", data.causes[cause])),
    query.text && make("bdi", "", `# ${query.id}`),
    query.category && make("bdi", "", query.category),
    query.weight !== null && make("span", "", say("weight", { n: `${query.weight}` })),
    Object.assign(make("a", "", say("link")), { href: linkTo(query) }),
  ];
  return [
    theirs("h3", "", query.text || query.id),
    make("div", "facts", ...facts),
    make("div", "lists", ...columns),
    query.labels.length && labelTable(query),
    query.unlisted && make("p", "small", say("unlisted", { n: query.unlisted })),
  ].filter(Boolean);
}

// ---- Links and keys

function followLink() {
  const link = new URLSearchParams(location.hash.slice(1));
  if (!link.has("q")) return;
  for (const [key, select] of [["a", control.first], ["b", control.second]]) {
    if (data.runs.includes(link.get(key))) select.value = data.runs.indexOf(link.get(key));
  }
  [control.search.value, control.category.value, control.show.value] = ["", "all", "all"];
  const query = queries.find(({ id }) => id === link.get("q"));
  refresh(query);
  if (!query) {
    current = null;
    drawRows();
    byId("detail").replaceChildren(make("p", "notice", say("notHere", { name: link.get("q").slice(0, 200) })));
  }
  byId("explorer").scrollIntoView();
  byId("queries").focus({ preventScroll: true });
}

function onKey(event) {
  const place = visible.indexOf(current);
  const typing = event.target.matches("input, select");
  const steps = typing ? {} : { j: 1, k: -1 };
  if (event.target === byId("queries") || event.target === control.search) Object.assign(steps, { ArrowDown: 1, ArrowUp: -1 });
  if (event.target === byId("queries")) Object.assign(steps, { PageDown: 10, PageUp: -10, Home: -Infinity, End: Infinity });
  if (!isBare(event)) return;
  if (event.key in steps) pick(place + steps[event.key]);
  else if (event.key === "/" && !typing) control.search.focus();
  else return;
  event.preventDefault();
}

byId("explorer").hidden = false;
for (const select of [control.first, control.second]) offer(select, [...data.runs.entries()]);
control.second.value = compares ? 1 : 0;
offer(control.category, [["all", say("all")], ...categories.map((name, place) => [place, name || say("none")])]);
control.category.parentElement.hidden = categories.length < 2;
offer(control.sort, Object.keys(ORDERS).map((key) => [key, say(key)]));
byId("measure").textContent = data.metric ? (compares ? "Δ " : "") + data.metric : compares ? "Jaccard" : "";
for (const [name, element] of Object.entries(control)) {
  element.addEventListener("input", () => {
    refresh(["first", "second"].includes(name) && current?.query);
    remember();
  });
}
byId("queries").addEventListener("scroll", drawRows);
addEventListener("resize", drawRows);
addEventListener("hashchange", followLink);
addEventListener("keydown", onKey);
addEventListener("click", (event) => {
  // A link to the address that is already there changes no hash.
  if (event.target.closest("a")?.hash === location.hash) followLink();
});
refresh();
followLink();


// ---- The query explorer. scripts/evallib/write/standing.py describes the data. ----
const ROW = 56; // pixels. Only the rows in view exist, so any number of queries is quick
const TIE = 5e-10;
const control = Object.fromEntries(["search", "first", "second", "category", "show", "sort"].map((id) => [id, byId(id)]));
const compares = data.runs.length > 1;
const queries = data.queries.map(([id, text, category, slices, weight, docs, twins, labels, unlisted, lists, texts]) => ({
  id, text, category, slices, weight, docs, twins, labels, unlisted, texts,
  lists: lists.map(([score, top, marks, found, more]) => ({ score, top, marks, found, ...more })),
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
/** One result may stand in `docs` twice: with another text in each run, or in two chunkings under two ids. */
const identity = (query, doc) => query.twins[doc] ?? doc;
const textOf = (query, doc) => data.texts[query.texts[doc]] ?? "";
/** The last rank that the lead metric counts. */
const lastCounted = (list) => list.end?.[0] ?? data.cutoff ?? Infinity;

function rankIn(query, list, doc) {
  const same = (other) => identity(query, other) === identity(query, doc);
  return list.top.findIndex(same) + 1 || list.ranks?.find(([other]) => same(other))?.[1] || 0;
}

/** What the list of queries shows, filters and sorts by. */
function outcome(query, runs) {
  const [before, after = before] = listsOf(query, runs);
  const unanswered = [before, after].some((list) => list.error || list.missing);
  const found = { query, score: after.score, unanswered, forbidden: Boolean(before.forbidden || after.forbidden) };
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
  hasForbidden: (each) => each.forbidden,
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
const SLICES = [
  { label: say("all"), has: () => true },
  ...(categories.length > 1 ? categories : []).map((name) => ({
    label: name || say("none"),
    has: (query) => query.category === name,
  })),
  ...data.slices.map((label, place) => ({ label, has: (query) => query.slices.includes(place) })),
];

/** How well a query answers what was typed: 0 is best, and null is not at all. */
function searcher(typed, runs) {
  const wanted = fold(typed);
  const asId = wanted.replace(/^#\s*/, "");
  const terms = wanted.split(/\s+/);
  return (query) => {
    if (!typed || query.id === typed) return 0;
    if (fold(query.id) === asId) return 1;
    query.foldedDocs ??= query.docs.map(fold);
    const shown = [...listsOf(query, runs).flatMap((list) => list.top), ...query.labels.map(([doc]) => doc)];
    const docs = shown.map((doc) => query.foldedDocs[doc]);
    if (docs.includes(wanted)) return 2;
    if (terms.every((term) => query.words.includes(term))) return 3;
    return docs.some((doc) => doc.includes(wanted)) ? 4 : null;
  };
}

function setIfOffered(select, wanted) {
  if ([...select.options].some(({ value }) => value === String(wanted))) select.value = wanted;
}

function offer(select, options, wanted) {
  select.replaceChildren();
  for (const [value, label] of options) select.append(new Option(label, value));
  setIfOffered(select, wanted);
  select.parentElement.hidden = options.length < 2;
}

/** Filter and sort anew. The chosen query stays if `keep` says so and it is still there. */
function refresh(keep, show = control.show.value) {
  const runs = chosenRuns();
  const fit = searcher(control.search.value.trim(), runs);
  const found = queries
    .filter(SLICES[control.category.value].has)
    .map((query) => ({ ...outcome(query, runs), fit: fit(query) }))
    .filter((each) => each.fit !== null);
  const tests = [
    ...Object.entries(FILTERS).map(([key, test]) => [key, say(key), test]),
    ...data.causes.map((words, cause) => [`cause-${cause}`, words, (each) => each.causes.includes(cause)]),
  ].map(([key, label, test]) => ({ key, label, members: found.filter(test) }));
  const offered = tests.filter(({ key, members }) => members.length || key === "all" || key === show);
  offer(control.show, offered.map(({ key, label, members }) => [key, `${label} (${members.length})`]), show);
  control.show.parentElement.hidden = false;
  const order = ORDERS[control.sort.value];
  visible = tests.find(({ key }) => key === control.show.value).members.sort((a, b) => a.fit - b.fit || order(a, b));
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
    row.onclick = () => pick(place, false);
    return row;
  });
  byId("rows").replaceChildren(...rows);
  box.setAttribute("aria-activedescendant", box.querySelector("[aria-selected=true]")?.id ?? "");
}

function choose(place) {
  const box = byId("queries");
  current = visible[place] ?? null;
  box.scrollTop = Math.min(place * ROW, Math.max(box.scrollTop, (place + 1) * ROW - box.clientHeight));
  drawRows();
  byId("detail").replaceChildren(...(current ? detail(current) : [make("p", "level", say("noMatch"))]));
  byId("detail").scrollTop = 0;
}

/** In the place of a query, what the page lacks. */
function refuse(notice) {
  current = null;
  drawRows();
  byId("detail").replaceChildren(make("p", "notice", notice));
}

// ---- One query

function badge(mark) {
  if (mark === "?") return make("span", "badge unjudged", say("unjudged"));
  if (Number.isNaN(+mark)) return make("span", "badge partial", mark);
  return make("span", +mark ? "badge relevant" : "badge", say("grade", { grade: mark }));
}

/** In the first list, where a result went; in the second, where it came from. */
function move(query, doc, rank, otherList, isFirst) {
  const other = rankIn(query, otherList, doc);
  if (other === rank) return null;
  if (!other) {
    // The rank of a label is known at any depth, and that of other results only so far down.
    const isKnown = !otherList.known || query.labels.some(([label]) => identity(query, label) === identity(query, doc));
    const words = say((isFirst ? "left" : "entered") + (isKnown ? "" : "Top"), { n: otherList.known });
    return make("span", `move ${isFirst ? "loss" : "gain"}`, `${isFirst ? "×" : "+"} ${words}`);
  }
  const rose = isFirst ? other < rank : rank < other;
  const words = say(isFirst ? "to" : "from", { rank: other });
  return make("span", `move ${rose ? "gain" : "loss"}`, `${rose ? "↑" : "↓"} ${words}`);
}

/** Letters from `start` on, with those in the ranges marked. */
function marked(letters, start, end, ranges) {
  const pieces = [];
  let at = start;
  for (const range of ranges) {
    const [from, to] = range.map((edge) => Math.max(start, Math.min(edge, end)));
    if (from < to) pieces.push(letters.slice(at, from).join(""), make("mark", "", letters.slice(from, to).join("")));
    at = to;
  }
  return [...pieces, letters.slice(at, end).join("")];
}

/** A text, folded to two lines unless it has matches. Ranges and `counted` are in code points, as Python counts. */
function excerpt(text, ranges = [], counted = Infinity) {
  const letters = Array.from(text);
  const rest = counted < letters.length && make("span", "rest", ...marked(letters, counted, Infinity, ranges));
  const body = theirs("div", "", ...marked(letters, 0, counted, ranges), rest);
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

function result(query, list, place, mark, moved) {
  const doc = list.top[place];
  const rank = place + 1;
  const name = query.docs[doc];
  const text = textOf(query, doc);
  const id = Object.assign(make("bdi", "id", !(name.startsWith("text:") && text) && name), { title: name });
  const rule = list.forbidden?.[rank];
  const forbidden = rule && make("span", "badge forbidden", say("forbidden"));
  const reason = rule && rule !== name && make("div", "reason loss", say("forbiddenBy", { name: rule }));
  const head = make("div", "result-head", id, moved, forbidden, data.labelled && badge(mark));
  const isLast = rank === lastCounted(list);
  const body = text && excerpt(text, list.matches?.[place], isLast ? list.end?.[1] : Infinity);
  const end = isLast && make("div", "end", say(list.end ? "endWithin" : "end", { metric: data.metric, n: list.end?.[1] }));
  const parts = [make("span", "rank", `${rank}`), head, reason, body, end];
  const item = make("li", rank > lastCounted(list) ? "result uncounted" : "result", ...parts);
  item.dataset.doc = identity(query, doc);
  item.onmouseenter = item.onmouseleave = ({ type }) => {
    for (const twin of byId("detail").querySelectorAll(".result")) {
      twin.classList.toggle("twin", type === "mouseenter" && twin.dataset.doc === item.dataset.doc);
    }
  };
  return item;
}

function column(query, run, other, isFirst) {
  const list = query.lists[run];
  const marks = list.marks.split("|");
  const results = list.top.map((doc, place) =>
    result(query, list, place, marks[place], other && move(query, doc, place + 1, other, isFirst)),
  );
  const trouble = list.error ? say("error", list) : list.missing ? say("missing") : !results.length && say("empty");
  const score = list.score !== null && make("span", "figure", `${data.metric} ${list.score.toFixed(4)}`);
  const title = make("h4", "", make("bdi", "", data.runs[run]), score);
  return make("div", "", title, trouble && make("p", "notice", trouble), make("ol", "", ...results));
}

const isCounted = (list, label) => list.found[label] > 0 && list.found[label] <= lastCounted(list);

/** Where a list has a label, at any depth, or how near it came. */
function standing(list, label) {
  const rank = list.found[label];
  const remark = (words) => make("span", "remark", words);
  if (!rank && list.near?.[label]) {
    const [words, nearRank, place] = list.near[label];
    return [make("span", "", words), remark(say("rank", { rank: nearRank })), place && theirs("span", "remark", place)];
  }
  if (!rank) return [make("span", "level", say("absent"))];
  const where = make("span", "", say("rank", { rank }));
  if (!isCounted(list, label)) return [where, remark(say("uncounted"))];
  return rank === list.end?.[0] ? [where, remark(say("atEnd"))] : [where];
}

/** What should have been found, and where each run has it. */
function labelTable(query) {
  const names = chosenRuns().map((run) => data.runs[run]);
  const lists = listsOf(query);
  const cell = (name, ...children) => {
    const node = make("td", "", ...children);
    node.dataset.name = name; // a narrow screen has no room for a header
    return node;
  };
  const rows = query.labels.map(([doc, grade], label) => {
    const [before, after = before] = lists.map((list) => isCounted(list, label));
    const change = before !== after && make("span", before ? "change loss" : "change gain", say(before ? "lost" : "gained"));
    const text = textOf(query, doc) && excerpt(textOf(query, doc));
    const what = make("td", "", change, theirs(data.targets ? "span" : "b", "label", query.docs[doc]), text);
    const cells = lists.map((list, side) => cell(names[side], ...standing(list, label)));
    return make("tr", "", what, cell(say("gradeHead"), `${grade}`), ...cells);
  });
  const titles = [say("labels"), say("gradeHead"), ...names.map((name) => make("bdi", "", name))];
  const head = make("tr", "", ...titles.map((title) => make("th", "", title)));
  return make("table", "labels", make("thead", "", head), make("tbody", "", ...rows));
}

function copyLink(query) {
  const status = make("span", "copied");
  status.setAttribute("role", "status");
  const link = Object.assign(make("a", "copy", say("link")), { href: linkTo(query) });
  link.onclick = async (event) => {
    if (!isPlain(event)) return;
    event.preventDefault();
    try {
      await navigator.clipboard.writeText(link.href);
      status.replaceChildren(say("copied"));
    } catch {
      const field = Object.assign(make("input", ""), { value: link.href, readOnly: true });
      status.replaceChildren(make("label", "", say("copyThis"), field));
      field.focus();
      field.select();
    }
  };
  return [link, status];
}

function detail(found) {
  const { query } = found;
  const runs = chosenRuns();
  const lists = listsOf(query);
  // Lists of two chunkings may share no result, and then every one would be marked as gone or new.
  const related = compares && (!data.targets || lists[0].top.some((doc) => rankIn(query, lists[1], doc)));
  const columns = runs.map((run, side) => column(query, run, related && lists[1 - side], !side));
  const facts = [
    compares && found.score !== null && figureOf(found),
    data.metric && found.score === null && make("span", "", say("unscored")),
    ...found.causes.map((cause) => make("span", "cause", data.causes[cause])),
    query.text && make("bdi", "", `# ${query.id}`),
    query.category && make("bdi", "", query.category),
    ...query.slices.map((place) => make("bdi", "", data.slices[place])),
    query.weight !== null && make("span", "", say("weight", { n: `${query.weight}` })),
    ...copyLink(query),
  ];
  const results = [make("div", "lists", ...columns)];
  const labels = [
    query.labels.length && labelTable(query),
    query.unlisted && make("p", "small", say("unlisted", { n: query.unlisted })),
  ];
  // Targets are few, and the lists cannot show which one is missing.
  const parts = data.targets ? [...labels, ...results] : [...results, ...labels];
  return [theirs("h3", "", query.text || query.id), make("div", "facts", ...facts), ...parts].filter(Boolean);
}

// ---- The address, and Back. The address names the query and the runs; the entry's state keeps the rest of the view.

let isStepping = false; // by key, where a whole series of steps makes one entry

const isPlain = (event) => isBare(event) && !event.shiftKey;

function linkTo(query) {
  const [a, b = a] = chosenRuns().map((run) => data.runs[run]);
  return `#${new URLSearchParams({ q: query.id, a, b })}`;
}

function view() {
  return {
    link: current ? linkTo(current.query) : "",
    search: control.search.value,
    slice: SLICES[control.category.value].label,
    show: control.show.value,
    sort: control.sort.value,
    scrolled: [byId("queries").scrollTop, byId("detail").scrollTop],
  };
}

/** `how` is pushState or replaceState. Without an address, the present one stays. */
function remember(how, address) {
  // A notice has no view to come back to: its address is followed again.
  const state = current || !visible.length ? view() : null;
  try {
    history[how](state, "", address);
  } catch {
    // A sandboxed frame has no address to change.
  }
}

function pick(wanted, byKey) {
  const place = Math.max(0, Math.min(wanted, visible.length - 1));
  if (!visible.length || visible[place] === current) return;
  const isNewEntry = !(byKey && isStepping);
  if (isNewEntry) remember("replaceState");
  choose(place);
  remember(isNewEntry ? "pushState" : "replaceState", linkTo(current.query));
  isStepping = byKey;
}

/** Choose the runs that a link names. Return its query, or a notice of what the page lacks. */
function read(address) {
  const link = new URLSearchParams(address.slice(1));
  const lacking = ["a", "b"].find((key) => link.has(key) && !data.runs.includes(link.get(key)));
  if (lacking) return { notice: say("noRun", { name: link.get(lacking).slice(0, 200) }) };
  if (link.has("a")) control.first.value = data.runs.indexOf(link.get("a"));
  if (link.has("b")) control.second.value = data.runs.indexOf(link.get("b"));
  // A link about the baseline alone, as the history has them, would compare it with itself.
  if (compares && control.first.value === control.second.value) {
    control.second.value = control.first.value === "0" ? data.focus : 0;
  }
  const query = queries.find(({ id }) => id === link.get("q"));
  return query || !link.has("q") ? { query } : { notice: say("notHere", { name: link.get("q").slice(0, 200) }) };
}

/** The filters stay, unless they hide the query. */
function follow(address) {
  const { query, notice } = read(address);
  refresh(query);
  if (query && current?.query !== query) {
    control.search.value = "";
    control.category.value = 0;
    refresh(query, "all");
  }
  if (notice) refuse(notice);
  byId("explorer").scrollIntoView();
  byId("queries").focus({ preventScroll: true });
}

function restore(state) {
  control.search.value = state.search;
  control.category.value = Math.max(0, SLICES.findIndex(({ label }) => label === state.slice));
  setIfOffered(control.sort, state.sort);
  const { query, notice } = read(state.link);
  refresh(query, state.show);
  // The file may have been written anew since the state was kept.
  if (notice || (query && current?.query !== query)) return follow(state.link);
  [byId("queries").scrollTop, byId("detail").scrollTop] = state.scrolled;
  drawRows();
}

const namesQuery = (address) => new URLSearchParams(address.slice(1)).has("q");

/** On loading, on Back and Forward, and when the address is edited. */
function arrive() {
  isStepping = false;
  if (history.state) return restore(history.state);
  if (namesQuery(location.hash)) follow(location.hash);
  remember("replaceState");
}

function onClick(event) {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.defaultPrevented || !isPlain(event)) return;
  remember("replaceState");
  if (!namesQuery(link.hash)) return;
  event.preventDefault();
  // The browser keeps the page's place with the entry that is left, so the new one is made before anything scrolls.
  remember("pushState", link.hash);
  follow(link.hash);
  remember("replaceState");
  isStepping = false;
}

function onKey(event) {
  const isTyping = event.target.matches("input, select");
  const isInList = event.target === byId("queries");
  const steps = {
    ...(!isTyping && { j: 1, k: -1 }),
    ...((isInList || event.target === control.search) && { ArrowDown: 1, ArrowUp: -1 }),
    ...(isInList && { PageDown: 10, PageUp: -10, Home: -Infinity, End: Infinity }),
  };
  if (!isBare(event)) return;
  if (event.key in steps) pick(visible.indexOf(current) + steps[event.key], true);
  else if (event.key === "/" && !isTyping) control.search.focus();
  else return;
  event.preventDefault();
}

byId("explorer").hidden = false;
offer(control.first, [...data.runs.entries()]);
offer(control.second, [...data.runs.entries()], data.focus);
offer(control.category, SLICES.map(({ label }, place) => [place, label]));
offer(control.sort, Object.keys(ORDERS).map((key) => [key, say(key)]));
byId("measure").textContent = data.metric ? (compares ? "Δ " : "") + data.metric : compares ? "Jaccard" : "";
for (const [name, element] of Object.entries(control)) {
  element.addEventListener("input", () => {
    refresh(["first", "second"].includes(name) && current?.query);
    remember("replaceState", current ? linkTo(current.query) : undefined);
    isStepping = false;
  });
}
byId("queries").addEventListener("scroll", drawRows);
addEventListener("resize", drawRows);
addEventListener("popstate", arrive);
addEventListener("keydown", onKey);
addEventListener("click", onClick);
refresh();
arrive();

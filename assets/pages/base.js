"use strict";
// Both pages. Users' text only ever becomes a text node: nothing here or below parses a string as HTML.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

/** One of data.words, with its {fields} filled. */
function say(key, values = {}) {
  const show = (value) => (typeof value === "number" ? value.toLocaleString("en") : value);
  return data.words[key].replace(/\{(\w+)\}/g, (_, name) => show(values[name]));
}

/** A key pressed alone, so that the browser's own shortcuts keep working. */
const isBare = (event) => !(event.ctrlKey || event.metaKey || event.altKey || event.isComposing);

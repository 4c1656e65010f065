// htmx fetches, and Idiomorph updates in place. This says what they must leave alone.
const root = document.documentElement;
const byId = (id) => document.getElementById(id);
const on = (name, listener) => document.addEventListener(name, listener);
const isPoll = (event) => event.target.id === "poll";

// For run_links.py.
localStorage.base = `/${location.pathname.split("/")[1]}`;

if (localStorage.theme) root.dataset.theme = localStorage.theme;
byId("theme").addEventListener("click", () => {
  const dark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = dark ? "light" : "dark";
});

// A graph that is wider than the screen has its trunk in the middle.
const graph = byId("graph");
if (graph) graph.scrollLeft = (graph.scrollWidth - graph.clientWidth) / 2;

Idiomorph.defaults.callbacks.beforeAttributeUpdated = (name) => name !== "open";

on("htmx:configRequest", (event) => {
  if (!isPoll(event)) return;
  if (document.hidden) event.preventDefault();
  event.detail.headers["If-None-Match"] = byId("stamp").dataset.stamp;
});

// A part with selected text waits. The stamp comes last, and waits too, so that it is asked for again.
let held = false;
on("htmx:oobBeforeSwap", (event) => {
  const { target } = event.detail;
  const selection = getSelection();
  if (target.id === "stamp") {
    event.detail.shouldSwap = !held;
    held = false;
  } else if ("live" in target.dataset && !selection.isCollapsed && selection.containsNode(target, true)) {
    event.detail.shouldSwap = false;
    held = true;
  }
});

on("htmx:afterRequest", (event) => {
  const { status } = event.detail.xhr;
  if (isPoll(event)) {
    byId("gone").hidden = status !== 0;
    byId("failing").hidden = status < 400;
  } else if (status === 0) {
    event.detail.target.replaceChildren(byId("unsent").content.cloneNode(true));
  }
});

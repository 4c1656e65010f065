// Keeps the page's [data-live] regions current, and switches the theme. Pages work without it.
const POLL_MS = 2000;
const SETTLE_MS = 1500;
const root = document.documentElement;

if (localStorage.theme) root.dataset.theme = localStorage.theme;
document.getElementById("theme").addEventListener("click", () => {
  const dark = root.dataset.theme
    ? root.dataset.theme === "dark"
    : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = dark ? "light" : "dark";
});

const questions = () => [...document.querySelectorAll("form.question")];

// What the reader had opened, typed or focused is kept through the update.
function update(region, fresh) {
  const focused = region.contains(document.activeElement) && document.activeElement.id;
  for (const details of fresh.querySelectorAll("details[id]")) {
    details.open = document.getElementById(details.id)?.open ?? details.open;
  }
  for (const form of fresh.querySelectorAll("form.question")) {
    const shown = document.getElementById(form.id);
    if (shown) form.replaceWith(shown);
  }
  region.replaceWith(fresh);
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
}

// A request that appears under the pointer must not take a click that was meant for another.
function settle(form) {
  for (const button of form.querySelectorAll("button")) {
    button.disabled = true;
    setTimeout(() => (button.disabled = false), SETTLE_MS);
  }
}

async function refresh() {
  const headers = { "If-None-Match": document.body.dataset.stamp };
  const response = await fetch(location.href, { headers });
  if (response.status === 304) return;
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const before = questions();
  for (const region of document.querySelectorAll("[data-live]")) {
    update(region, document.adoptNode(page.getElementById(region.id)));
  }
  questions().filter((form, index) => form !== before[index]).forEach(settle);
  document.body.dataset.stamp = page.body.dataset.stamp;
}

async function poll() {
  const connection = document.getElementById("connection");
  try {
    if (!document.hidden) await refresh();
    connection.textContent = "";
  } catch {
    connection.textContent = "Offline";
  }
  setTimeout(poll, POLL_MS);
}

if (document.body.dataset.stamp) setTimeout(poll, POLL_MS);

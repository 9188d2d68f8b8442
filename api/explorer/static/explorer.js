// Conveniences only: every page and form works without this file.
"use strict";

const PAUSE_MS = 150;
const RESEND_MS = 3000;
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// Fetch the page that the form would lead to, and swap in the parts that changed.
function answerAsTyped(form) {
  const summary = document.getElementById("summary");
  const openForms = new Map(); // by id, so that what was typed outlasts a filter that hides it
  let timer, pending;

  function reopenForms() {
    for (const [id, open] of openForms) {
      const fresh = document.getElementById(id);
      if (!fresh || !open.open) continue;
      open.querySelector("form").action = fresh.querySelector("form").action; // it names the page to return to
      fresh.replaceWith(open);
    }
  }

  async function refresh(signal) {
    const url = new URL(form.action);
    url.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value.trim()));
    try {
      const response = await fetch(url, { signal });
      if (response.redirected) return location.assign(response.url); // to sign in
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (!response.ok) return fail(page.getElementById("problem")?.textContent.trim() ?? response.statusText);
      for (const part of all("[data-live]")) {
        const isInUse = form.contains(part) && part.contains(document.activeElement);
        if (!isInUse) part.replaceWith(page.getElementById(part.id));
      }
      reopenForms();
      summary.textContent = page.getElementById("summary").textContent;
      document.title = page.title;
      history.replaceState(null, "", url);
    } catch {
      if (!signal.aborted) fail("The server did not answer; press Enter to try again.");
    }
  }

  function fail(problem) {
    summary.textContent = `No results. ${problem}`;
    for (const stale of all("#results, #download")) stale.replaceChildren();
  }

  form.addEventListener("input", () => {
    for (const open of all("#results details[id][open]")) openForms.set(open.id, open);
    clearTimeout(timer);
    pending?.abort(); // a slow answer must not replace a later one
    pending = new AbortController();
    timer = setTimeout(refresh, PAUSE_MS, pending.signal);
  });
}

function traceOnHover(graph) {
  const trace = (event) => {
    const key = event.target.closest(".node")?.dataset.key;
    for (const edge of all(".edge", graph)) {
      edge.classList.toggle("traced", edge.dataset.tail === key || edge.dataset.head === key);
    }
  };
  graph.addEventListener("pointerover", trace);
  graph.addEventListener("focusin", trace);
}

function centreOnSeed(canvas) {
  const seed = canvas.querySelector(".seed rect").getBoundingClientRect();
  const frame = canvas.getBoundingClientRect();
  canvas.scrollLeft += seed.left + seed.width / 2 - (frame.left + frame.width / 2);
  canvas.scrollTop += seed.top + seed.height / 2 - (frame.top + frame.height / 2);
}

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.closest("input, textarea, select")) {
    event.preventDefault();
    search.focus();
  } else if (event.key === "Escape") {
    for (const menu of all(".menu[open]")) {
      menu.open = false;
      menu.querySelector("summary").focus();
    }
  }
});

document.addEventListener("click", (event) => {
  for (const menu of all(".menu[open]")) menu.open = menu.contains(event.target);
});

// A second click would find the decision changed by the first, and be refused.
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  if (event.timeStamp - form.dataset.sentAt < RESEND_MS) event.preventDefault();
  else form.dataset.sentAt = event.timeStamp;
});

if (matchMedia("(max-width: 40rem)").matches) all(".as-text").forEach((list) => (list.open = true));
all("form[data-instant]").forEach(answerAsTyped);
all(".graph").forEach(traceOnHover);
all(".canvas").forEach(centreOnSeed);

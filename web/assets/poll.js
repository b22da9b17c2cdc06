// Keeps the page current, and says so when it cannot.

const pollMs = 1000;
const patienceMs = 5000;
let shown = null, shownAt = null; // the report that the figures are from
let verdict = null, failure = null; // of the latest request

async function ask(query) {
  // A relative URL would inherit credentials from the address bar, which fetch refuses.
  const url = `${location.origin}${location.pathname}?${new URLSearchParams(query)}`;
  const response = await fetch(url, { signal: AbortSignal.timeout(patienceMs) });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `HTTP ${response.status}`);
}

// A redraw would take away the text that someone is about to copy.
const selectingIn = (id) => !getSelection().isCollapsed && getSelection().containsNode(byId(id), true);

// showVerdict never pauses for good: the banner and the title must not say that all is well once it is not.
function showVerdict() {
  const age = shown ? `What is below is from ${clock(shownAt)}. ` : "";
  const { tone, headline, lines } = failure
    ? { tone: "bad", headline: "No contact with the server", lines: [`${age}Trying again: ${failure.message}`] }
    : { ...verdict, lines: verdict.findings.length ? verdict.findings.map((f) => f.text) : [verdict.figures] };
  const banner = byId("verdict");
  if (!selectingIn("verdict") || banner.firstChild?.textContent !== headline) {
    banner.className = `verdict ${tone}`;
    patchChildren(banner, [html("strong", { role: "status" }, headline), ...lines.map((line) => html("p", {}, line))]);
  }
  byId("report").classList.toggle("outdated", Boolean(failure));
  document.title = `${failure ? "No contact" : headline} · goka inspector`;
}

async function poll() {
  try {
    const report = await ask({ format: "json" });
    [verdict, failure] = [report.verdict, null];
    const paused = shown && (byId("paused").checked || selectingIn("report"));
    if (!paused) {
      [shown, shownAt] = [report, new Date()];
      showReport(shown);
      offerLookup(shown.lookupTables);
    }
    byId("updated").textContent = `${paused ? "paused at" : "updated"} ${clock(shownAt)}`;
  } catch (error) {
    failure = error;
  }
  setTimeout(poll, pollMs);
  showVerdict();
}

const redraw = () => shown && showReport(shown);
for (const id of ["filter", "all"]) byId(id).addEventListener("input", redraw);
addEventListener("resize", redraw);
poll();

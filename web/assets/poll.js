// Keeps the page current, and says so when it cannot.

const pollMs = 1000;
const patienceMs = 5000;
let latest = null, latestAt = null;

async function ask(query) {
  // A relative URL would inherit credentials from the address bar, which fetch refuses.
  const url = `${location.origin}${location.pathname}?${new URLSearchParams(query)}`;
  const response = await fetch(url, { signal: AbortSignal.timeout(patienceMs) });
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? `HTTP ${response.status}`);
}

function showContact(error) {
  byId("contact").hidden = !error;
  byId("report").classList.toggle("outdated", Boolean(error));
  if (!error) return;
  const age = latest ? `What is below is from ${clock(latestAt)}. ` : "";
  byId("contact").replaceChildren(html("strong", {}, "No contact with the server"), html("p", {}, `${age}Trying again: ${error.message}`));
  document.title = "No contact · goka inspector";
}

// A redraw would take away the text that someone is about to copy.
const selecting = () => !getSelection().isCollapsed && byId("report").contains(getSelection().anchorNode);

async function poll() {
  try {
    if (byId("paused").checked || selecting()) {
      byId("updated").textContent = latest ? `paused at ${clock(latestAt)}` : "paused";
      return;
    }
    latest = await ask({ format: "json" });
    latestAt = new Date();
    addTrends(latest, latestAt);
    byId("updated").textContent = `updated ${clock(latestAt)}`;
    showContact(null);
    showReport(latest);
    offerLookup(latest.lookupTables);
  } catch (error) {
    showContact(error);
  } finally {
    setTimeout(poll, pollMs);
  }
}

for (const id of ["filter", "all"]) byId(id).addEventListener("input", () => latest && showReport(latest));
poll();

// Whatever the service says reaches the page through textContent, and so stays text.
const $ = (id) => document.getElementById(id);
const count = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const sum = (list, of) => list.reduce((total, item) => total + of(item), 0);
const clock = (time) => new Date(time).toLocaleTimeString("en-GB");
const day = (time) => new Date(time).toLocaleString("sv-SE"); // as 2026-03-01 12:00:00
const tones = {
  running: "good", "breaker closed": "good", closed: "good",
  parked: "bad", park: "bad", "dead-letter": "bad", escalate: "bad", "breaker opened": "bad", open: "bad", forcing: "bad", stopped: "bad",
};

let token = ""; // kept nowhere else, so a reload locks the page
let unlocked = false, acting = false;
let letters = { after: "", shown: [], counted: -1, at: 0 };
const trend = [];

async function call(method, path, query = {}) {
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, {
    method,
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(method === "GET" ? 10_000 : 60_000),
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

function age(nanoseconds) {
  const s = Math.floor(nanoseconds / 1e9);
  if (s < 60) return `${s} s`;
  return s < 3600 ? `${Math.floor(s / 60)} min ${s % 60} s` : `${Math.floor(s / 3600)} h ${Math.floor(s / 60) % 60} min`;
}

// put leaves unchanged text alone, so that a selection survives a refresh.
function put(element, text, className = element.className) {
  if (element.textContent !== text) element.textContent = text;
  element.className = className;
}

const child = (parent, tag, index = 0) => parent.children[index] ?? parent.appendChild(document.createElement(tag));

// A column is a title, a class and a function that fills a cell from a row.
const text = (title, of, style = "") => ({ title, style, fill: (cell, row) => put(cell, of(row)) });
const key = text("Key", (row) => row.key, "key");
const error = text("Error", (row) => row.error, "error");
const number = (title, of, alarming = () => false) => ({
  title, style: "number",
  fill: (cell, row) => put(cell, of(row) == null ? "–" : count(of(row)), alarming(of(row)) ? "number bad" : "number"),
});
const tag = (title, of) => ({ title, style: "", fill: (cell, row) => put(child(cell, "span"), of(row), `tag ${tones[of(row)] ?? "warn"}`) });
const actions = (...buttons) => ({
  title: "", style: "actions",
  fill: (cell, row) => buttons.forEach(({ label, act, obstacle }, i) => {
    const button = child(cell, "button", i);
    put(button, label, label.toLowerCase());
    button.title = unlocked ? obstacle?.(row) || "" : "This needs the token.";
    button.disabled = button.title !== "";
    button.onclick = async (click) => {
      if (acting || click.detail > 1) return; // a second click could land on the key's next message
      acting = true;
      await act(row).catch((failure) => tell(`${label} failed: ${failure.message}`, "bad"));
      acting = false;
      refresh();
    };
  }),
});

// table returns a function that shows rows. A row keeps its element for as long as it is listed,
// so a click lands on the row that it began on.
function table(id, identify, columns) {
  const head = $(id).createTHead().insertRow(), body = $(id).createTBody();
  columns.forEach((column, i) => put(child(head, "th", i), column.title, column.style));
  return (rows) => {
    const wanted = new Map(rows.map((row) => [JSON.stringify(identify(row)), row]));
    const kept = new Map();
    for (const tr of [...body.rows]) wanted.has(tr.dataset.id) ? kept.set(tr.dataset.id, tr) : tr.remove();
    [...wanted].forEach(([rowID, row], i) => {
      const tr = kept.get(rowID) ?? document.createElement("tr");
      tr.dataset.id = rowID;
      if (body.rows[i] !== tr) body.insertBefore(tr, body.rows[i] ?? null);
      columns.forEach((column, j) => {
        const cell = child(tr, "td", j);
        cell.className = column.style;
        column.fill(cell, row);
      });
    });
  };
}

function tell(message, tone) {
  put($("notice"), message, tone);
  $("notice").hidden = false;
}

async function perform(path, query, success) {
  await call("POST", path, query);
  tell(success, "good");
  letters.at = 0;
}

const running = (row) => row.state === "slow" && "Its handler is still running.";
const showStuck = table("stuck", (row) => [row.kind, row.key], [
  text("Kind", (row) => row.kind), key, tag("State", (row) => row.state), text("For", (row) => age(row.age_ns), "number"),
  number("Attempts", (row) => row.attempts || null), number("Queued", (row) => row.queued),
  text("Origin", (row) => row.source || "in process"), error,
  actions(
    { label: "Retry", obstacle: running, act: ({ kind, key }) => perform("retry", { kind, key }, `Retrying ${key}.`) },
    {
      label: "Dead-letter",
      obstacle: (row) => running(row) || (!row.has_sink && "Its kind has no dead-letter sink."),
      act: ({ kind, key }) => perform("dead-letter", { kind, key }, `Dead-lettered the message at the head of ${key}.`),
    },
  ),
]);

const showLetters = table("letters", (row) => row.id, [
  text("Kind", (row) => row.kind), key, text("Time", (row) => day(row.time)), number("Attempts", (row) => row.attempts),
  text("Origin", (row) => row.source), error,
  actions(
    { label: "View", act: view },
    { label: "Redrive", act: ({ id, key }) => perform("redrive", { id }, `Redrove the letter for ${key}.`) },
    { label: "Discard", act: async ({ id, key }) => confirm(`Discard the letter for ${key}? It will never be handled.`) && perform("discard", { id }, `Discarded the letter for ${key}.`) },
  ),
]);

const positive = (n) => n > 0;
const showKinds = table("kinds", (row) => row.name, [
  text("Kind", (row) => row.name), number("Done/s", (row) => row.rate), number("Failed/s", (row) => row.failure_rate, (n) => n >= 0.5),
  number("Keys", (row) => row.resident), number("Queued", (row) => row.queued), number("Running", (row) => row.running),
  number("Failing", (row) => row.failing, positive), number("Restarts", (row) => row.restarts), number("Letters", (row) => row.dead_letters),
  tag("Breaker", (row) => (row.breaker_open ? "open" : "closed")),
]);

const showHottest = table("hottest", (row) => [row.kind, row.key], [
  text("Kind", (row) => row.kind), key, number("Done/s", (row) => row.rate), number("Queued", (row) => row.queued),
]);

const showIntakes = table("intakes", (row) => [row.intake, row.name], [
  text("Intake", (row) => row.intake), text("Part", (row) => row.name), number("Lag", (row) => row.lag),
  number("In hand", (row) => row.held), number("Room left", (row) => row.room, (n) => n === 0),
]);

const showEvents = table("events", (row) => row, [
  text("Time", (row) => clock(row.time)), tag("Event", (row) => row.what), text("Of", (row) => row.component || "root"), key,
  number("Attempts", (row) => row.attempts || null), error,
]);

async function view({ id }) {
  const l = await call("GET", "letter", { id });
  const facts = { id: l.id, kind: l.kind, key: l.key, "request id": l.request_id, origin: l.source, intake: l.intake, error: l.error };
  const lines = [...Object.entries(facts), ...l.headers.map((header) => ["header", header])];
  put($("letter-facts"), lines.filter(([, value]) => value).map(([name, value]) => name.padEnd(12) + value).join("\n"));
  put($("letter-payload"), l.preview.join("\n"));
  $("letter").showModal();
}

function showAccess(access) {
  unlocked = access === "unlocked";
  if (token && !unlocked) {
    token = "";
    tell("The token is wrong.", "bad");
  }
  put($("access"), { "read-only": "Read-only: the service has no token", locked: "Payloads and actions are locked", unlocked: "Unlocked" }[access]);
  $("unlock").hidden = access !== "locked";
  $("lock").hidden = !unlocked;
}

function showStatus({ phase, components, kinds, intakes, events }) {
  const ofKinds = (list) => kinds.flatMap((kind) => kind[list].map((row) => ({ ...row, kind: kind.name, has_sink: kind.has_sink })));
  const parts = intakes.flatMap(({ name, parts }) => (parts.length ? parts : [{ name: "reading none" }]).map((part) => ({ ...part, intake: name })));
  const stuck = ofKinds("stuck"), failing = sum(kinds, (kind) => kind.failing), rate = sum(kinds, (kind) => kind.rate);

  document.title = `${failing ? `(${count(failing)}) ` : ""}lull · ${phase}`;
  put($("phase"), phase, `tag ${tones[phase] ?? "warn"}`);
  put($("total-rate"), count(rate));
  put($("total-queued"), count(sum(kinds, (kind) => kind.queued)));
  put($("total-resident"), count(sum(kinds, (kind) => kind.resident)));
  put($("total-failing"), count(failing), failing ? "bad" : "");
  put($("total-lag"), parts.some((part) => part.lag != null) ? count(sum(parts, (part) => part.lag ?? 0)) : "–");
  trend.splice(0, trend.push(rate) - 60);
  const peak = Math.max(1, ...trend), step = 59 / Math.max(1, trend.length - 1);
  $("trend").setAttribute("points", trend.map((value, i) => `${i * step},${20 - (20 * value) / peak}`).join(" "));

  put($("stuck-note"), failing > stuck.length ? `the ${stuck.length} stuck longest, of ${count(failing)}` : "");
  showStuck(stuck.sort((a, b) => b.age_ns - a.age_ns));
  showKinds(kinds);
  showHottest(ofKinds("hottest").sort((a, b) => b.rate - a.rate).slice(0, 5));
  showIntakes(parts);
  showEvents(events);
  put($("tree"), [`root (${phase})`, ...components.map((name, i) => `${i < components.length - 1 ? "├" : "└"}─ ${name}`)].join("\n"));
}

// Letters cost a read of their sinks, so they are listed only when there is reason to.
async function refreshLetters(counted) {
  if (counted !== letters.counted || Date.now() - letters.at > 15_000) {
    try {
      const page = await call("GET", "letters", { after: letters.after });
      Object.assign(letters, { shown: page.letters, counted, at: Date.now() });
      put($("letters-note"), page.letters.length ? "oldest first" : "", "");
      $("next").hidden = !page.more;
    } catch (failure) {
      put($("letters-note"), `could not be listed: ${failure.message}`, "bad");
    }
    $("first").hidden = !letters.after;
  }
  showLetters(letters.shown);
}

// Refreshes take turns, so that an old answer never replaces a newer one.
let turn = Promise.resolve();
const refresh = () => (turn = turn.then(async () => {
  try {
    const sent = token, status = await call("GET", "status");
    if (sent === token) showAccess(status.access);
    showStatus(status);
    put($("offline"), "");
    await refreshLetters(sum(status.kinds, (kind) => kind.dead_letters));
  } catch (failure) {
    put($("offline"), `The service does not answer (${failure.message}). This is the last that it said.`);
  }
  $("offline").hidden = !document.body.classList.toggle("stale", $("offline").textContent !== "");
}));

function turnTo(after) {
  Object.assign(letters, { after, at: 0 });
  refresh();
}

function useToken(given) {
  token = /^[!-~]*$/.test(given) ? given : "?"; // a header cannot hold any other
  refresh();
}

$("first").onclick = () => turnTo("");
$("next").onclick = () => turnTo(letters.shown.at(-1).id);
$("lock").onclick = () => useToken("");
$("notice").onclick = () => ($("notice").hidden = true);
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  $("notice").hidden = true;
  useToken($("token").value.trim());
  $("token").value = "";
};
put($("host"), location.host);

for (;;) {
  if (!document.hidden) await refresh();
  await new Promise((resume) => setTimeout(resume, 1000));
}

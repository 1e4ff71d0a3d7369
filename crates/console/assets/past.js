// The past runs, and their search. The filters are kept in the address, so that it can be shared.
const filters = byId("filters");
// `searches` counts them, so that the answer to an earlier one is not shown after a later one.
let [pages, pastRows, pastText, searches] = [1, new Map(), "", 0];

function reviewButton(run) {
  const state = stateLine();
  const open = () => review(run.id).then(() => say(state, "", ""), (error) => say(state, "bad", `Not opened: ${error.message}.`));
  return [button("", `Review ${run.proposals}`, open), state];
}

function pastRow(run) {
  const quiet = (text) => make("div", "quiet", text);
  const host = ([name, isBlocked]) => make("div", "", name, isBlocked ? make("span", "bad", " blocked") : null);
  const cells = {
    Verdict: [make("span", `pill ${run.tone}`, run.verdict)],
    Run: [link(run.id, run.report), quiet(run.job), quiet([run.stage, ...run.models].join(", "))],
    Outcome: [run.headline, ...run.remarks.map(quiet)],
    Hosts: [...run.hosts.map(host), run.more_hosts ? quiet(`and ${run.more_hosts} more`) : null],
    Started: [run.started && new Date(run.started).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" })],
    Proposals: run.proposals ? reviewButton(run) : [],
  };
  const cell = ([name, children]) => {
    const element = make("td", "", ...children);
    element.dataset.label = name;
    return element;
  };
  return make("tr", "", ...Object.entries(cells).map(cell));
}

const chosen = () => new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));

function midnight(day, later) {
  if (!day) return "";
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + later);
  return time.toJSON() ?? "";
}

function tally({ found, all, unread, trouble }) {
  const some = found === all ? "" : `${found.toLocaleString("en")} of `;
  const more = unread === 0 ? "" : ` ${unread?.toLocaleString("en") ?? "Any"} more are still being read, and may match too.`;
  return `${some}${all.toLocaleString("en")} run${all === 1 ? "" : "s"}.${more} ${trouble ?? ""}`;
}

// A row that has not changed stays the same element, so that the pointer and the focus stay on it.
async function showPast() {
  const [query, own] = [chosen(), ++searches];
  const more = new URLSearchParams({ pages, since: midnight(query.get("from"), 0), before: midnight(query.get("to"), 1) });
  const past = await call(`past?${query}&${more}`);
  if (own !== searches || pastText === JSON.stringify(past)) return;
  pastText = JSON.stringify(past);
  const rows = new Map(past.runs.map((run) => [JSON.stringify(run), pastRows.get(JSON.stringify(run)) ?? pastRow(run)]));
  for (const [key, row] of pastRows) if (!rows.has(key)) row.remove();
  [...rows.values()].forEach((row, at) => {
    if (byId("past").children[at] !== row) byId("past").insertBefore(row, byId("past").children[at] ?? null);
  });
  pastRows = rows;
  for (const [name, values] of Object.entries(past.choices)) {
    const list = byId(`${name}-choices`);
    if (list.textContent !== values.join("")) list.replaceChildren(...values.map((value) => new Option(value)));
  }
  setText(byId("found"), tally(past));
  byId("more").hidden = past.found === past.runs.length;
}

for (const [name, value] of new URLSearchParams(location.search)) {
  if (filters.elements.namedItem(name)) filters.elements.namedItem(name).value = value;
}
filters.onsubmit = (event) => event.preventDefault();
// A failure here is shown by the next look, which the page takes by itself.
filters.oninput = () => {
  history.replaceState(null, "", `/?${chosen()}`.replace(/\?$/, ""));
  [pages, aimedAt] = [1, null];
  showPast().catch(() => {});
};
onPress(byId("more"), () => {
  pages++;
  aimedAt = null;
  showPast().catch(() => pages--);
});

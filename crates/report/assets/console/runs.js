// Live runs and past ones, and the polling that keeps the whole page true.
const runs = new Map();
let [pages, pastRows, pastText] = [1, new Map(), ""];

async function stop(path, control, state) {
  [control.disabled, control.dataset.stopping] = [true, "yes"];
  say(state, "quiet", "Stopping…");
  try {
    say(state, "quiet", (await call(path, {})).join(" ") || "It had already ended.");
  } catch (error) {
    say(state, "bad", `${error.isRefusal ? "Not stopped" : "It is not known whether it stopped"}: ${error.message}.`);
  }
  control.disabled = false;
  delete control.dataset.stopping;
}

const isBatch = (run) => run.stage === "batch";

function runCard(run) {
  const lines = Object.assign(make("div", "lines-list tail"), { tabIndex: 0, role: "log", ariaLabel: `Events of ${run.id}` });
  const [about, said] = [make("span", "state quiet"), stateLine()];
  const control = button("danger", "Stop", () => stop(`runs/${run.id}/stop`, control, said));
  const head = make("div", "controls", make("h3", "", run.job ?? run.command), make("span", "push", isBatch(run) ? "" : link("Report so far", run.report)), control, said, about);
  const card = make("article", "card run", head, isBatch(run) ? "" : lines);
  byId("live").append(card);
  return { card, control, about, said, lines, next: 0 };
}

async function tail(id, view) {
  const { next, skipped, lines } = await call(`runs/${id}/events/${view.next}`);
  const isAtTheEnd = view.lines.scrollHeight - view.lines.scrollTop - view.lines.clientHeight < 30;
  view.next = next;
  if (skipped) view.lines.append(make("p", "quiet", `${skipped} events are left out here. The report has them.`));
  for (const line of lines) {
    const cells = [make("span", "when", new Date(line.time).toLocaleTimeString("en-GB")), make("span", "kind", label(line.kind)), make("span", "what", line.text)];
    view.lines.append(make("div", `line ${line.tone}`, make("div", "", ...cells)));
  }
  while (view.lines.children.length > 500) view.lines.firstChild.remove();
  if (isAtTheEnd) view.lines.scrollTop = view.lines.scrollHeight;
}

function forget(id) {
  runs.get(id).card.remove();
  runs.delete(id);
}

// An ended run keeps its place while the pointer is on it, and until it is cleared if it was stopped here.
function end(id, { card, control, about, said }) {
  if (!said.textContent && !card.matches(":hover")) return forget(id);
  [control.disabled, card.dataset.ended] = [true, "yes"];
  say(about, "quiet", `${id}, ended`);
}

async function showLive() {
  const live = await call("live");
  operator = live.name;
  byId("who").textContent = `Answering as ${live.name}`;
  for (const run of live.runs) {
    if (runs.get(run.id)?.card.dataset.ended) forget(run.id);
    if (!runs.has(run.id)) runs.set(run.id, runCard(run));
    say(runs.get(run.id).about, "quiet", `${run.id}, ${run.stage}${run.approvals || isBatch(run) ? "" : ", not answering"}`);
  }
  const followed = [...runs].filter(([, view]) => view.lines.isConnected && !view.card.dataset.ended);
  for (const [id, view] of runs) {
    if (!live.runs.some((run) => run.id === id)) end(id, view);
  }
  byId("no-live").toggleAttribute("hidden", live.runs.length > 0);
  byId("stop-all").disabled = live.runs.length === 0 || Boolean(byId("stop-all").dataset.stopping);
  byId("tidy-runs").disabled = !byId("live").querySelector("[data-ended]");
  const waiting = await showApprovals(live.runs);
  document.title = `${waiting ? `(${waiting}) ` : ""}Proofrange console`;
  await Promise.allSettled(followed.map(([id, view]) => tail(id, view)));
}

function reviewButton(run) {
  const state = stateLine();
  const open = () => review(run.id).then(() => say(state, "", ""), (error) => say(state, "bad", `Not opened: ${error.message}.`));
  return [button("", `Review ${run.proposals}`, open), state];
}

function pastRow(run) {
  const cells = {
    Verdict: [make("span", `pill ${run.tone}`, run.verdict)],
    Run: [link(run.id, run.report), run.job && make("div", "quiet", run.job)],
    Outcome: [run.headline],
    Stage: [run.stage],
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

// A row that has not changed stays the same element, so that the pointer and the focus stay on it.
async function showPast() {
  const past = await call(`past/${pages}`);
  if (pastText === JSON.stringify(past)) return;
  pastText = JSON.stringify(past);
  const rows = new Map(past.runs.map((run) => [JSON.stringify(run), pastRows.get(JSON.stringify(run)) ?? pastRow(run)]));
  for (const [key, row] of pastRows) if (!rows.has(key)) row.remove();
  [...rows.values()].forEach((row, at) => {
    if (byId("past").children[at] !== row) byId("past").insertBefore(row, byId("past").children[at] ?? null);
  });
  pastRows = rows;
  byId("more").hidden = past.more === 0;
}

const troubles = new Map();

async function repeat(show, every) {
  await show().then(() => troubles.delete(show), (error) => troubles.set(show, error.message));
  const [why] = troubles.values();
  if (why) byId("trouble").textContent = `This page is not live: ${why}.`;
  byId("trouble").toggleAttribute("hidden", !why);
  setTimeout(() => repeat(show, every), every);
}

onPress(byId("stop-all"), () => stop("stop", byId("stop-all"), byId("said")));
onPress(byId("tidy-runs"), () => runs.forEach(({ card }, id) => card.dataset.ended && forget(id)));
onPress(byId("more"), () => {
  pages++;
  aimedAt = null;
  showPast().catch(() => pages--);
});
repeat(showLive, 500);
repeat(showPast, 1500);
repeat(showMarks, 1500);

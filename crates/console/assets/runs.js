// The live runs, each with its latest events.
const runs = new Map();
// With more runs than this, their events start folded.
const FEW = 3;

const isBatch = (run) => run.stage === "batch";

function runCard(run, isOpen) {
  const lines = Object.assign(make("div", "lines-list tail"), { tabIndex: 0, role: "log", ariaLabel: `Events of ${run.id}` });
  const [about, [control, said]] = [make("span", "quiet"), stopButton(run.id)];
  const report = link(isBatch(run) ? "Results so far" : "Report so far", run.report);
  const head = make("div", "controls", make("h3", "", jobOf(run)), about, make("span", "push", report), control, said);
  const events = Object.assign(make("details", "", make("summary", "quiet", "Latest events"), lines), { open: isOpen && !isBatch(run) });
  const card = make("article", "card run", head, isBatch(run) ? null : events);
  byId("live").append(card);
  return { card, control, about, said, events, lines, next: 0 };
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
  setText(about, `${id}, ended`);
}

async function showLive() {
  const live = await call("live");
  you = live.you;
  setText(byId("who"), `${you.may_approve ? "Answering" : "Watching"} as ${you.name}`);
  byId("sign-out").toggleAttribute("hidden", !you.is_signed_in);
  byId("stop-all").toggleAttribute("hidden", !you.may_stop);
  for (const run of live.runs) {
    if (runs.get(run.id)?.card.dataset.ended) forget(run.id);
    if (!runs.has(run.id)) runs.set(run.id, runCard(run, live.runs.length <= FEW));
    setText(runs.get(run.id).about, `${run.id}, ${run.stage}${run.approvals || isBatch(run) ? "" : ", not answering"}`);
  }
  const followed = [...runs].filter(([, view]) => view.events.open && !view.card.dataset.ended);
  for (const [id, view] of runs) {
    if (!live.runs.some((run) => run.id === id)) end(id, view);
  }
  byId("no-live").toggleAttribute("hidden", live.runs.length > 0);
  byId("stop-all").disabled = live.runs.length === 0 || Boolean(byId("stop-all").dataset.stopping);
  byId("tidy-runs").disabled = !byId("live").querySelector("[data-ended]");
  const waiting = await showApprovals(live.runs);
  setText(byId("to-waiting"), `Waiting (${waiting})`);
  setText(byId("to-live"), `Live (${live.runs.length})`);
  document.title = `${waiting ? `(${waiting}) ` : ""}Proofrange console`;
  await Promise.allSettled(followed.map(([id, view]) => tail(id, view)));
}

onPress(byId("tidy-runs"), () => runs.forEach(({ card }, id) => card.dataset.ended && forget(id)));
onPress(byId("stop-all"), () => byId("confirm").showModal());
onPress(byId("keep-going"), () => byId("confirm").close());
onPress(byId("stop-them"), () => (byId("confirm").close(), stop("stop", byId("stop-all"), byId("said"))));

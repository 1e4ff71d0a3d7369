// The requests that wait are grouped by their run, and the runs by their job. An index leads to each run.
const [jobs, groups] = [new Map(), new Map()];

function groupOf(run) {
  const name = jobOf(run);
  if (!jobs.has(name)) jobs.set(name, byId("approvals").appendChild(make("section", "job", make("h3", "", name))));
  if (!groups.has(run.id)) {
    const [control, said] = stopButton(run.id);
    const head = make("div", "controls", make("span", "", `Run ${run.id}`), make("span", "push", link("Report so far", run.report)), control, said);
    const element = jobs.get(name).appendChild(make("div", "group", head));
    const entry = byId("index").appendChild(make("li", "", jumpLink("", element)));
    groups.set(run.id, { name, element, entry, control });
  }
  return groups.get(run.id).element;
}

function showGroups(runs) {
  for (const [id, { name, element, entry, control }] of groups) {
    const run = runs.find((run) => run.id === id);
    setText(entry.firstChild, `${name}, ${id}: ${run?.approvals?.length ?? 0} waiting`);
    if (!run) control.disabled = true;
    if (element.querySelector(".approval")) continue;
    [element, entry].forEach((part) => part.remove());
    groups.delete(id);
  }
  for (const [name, section] of jobs) {
    if (section.querySelector(".group")) continue;
    section.remove();
    jobs.delete(name);
  }
  byId("index").toggleAttribute("hidden", groups.size < 2);
}

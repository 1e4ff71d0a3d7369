// The approval requests that wait. An answered one keeps its place, and says what becomes of it.
const approvals = new Map();
const TONES = { succeeded: "good", failed: "bad", rejected: "bad" };

class ApprovalCard {
  #isOpen;

  constructor(run, id, { host, text, background, is_approver }) {
    [this.run, this.id, this.path, this.isApprover] = [run.id, id, `runs/${run.id}/approvals/${id}`, is_approver];
    [this.note, this.state, this.remark] = [noteField(this.path), stateLine(), stateLine()];
    const limit = you.may_approve ? "The contract names others to approve this. You can reject it." : "You may watch this, and not answer it.";
    this.choices = [button("primary", "Approve", () => this.answer("approve")), button("danger", "Reject", () => this.answer("reject"))];
    const command = `proofrange approvals ${id} --raw`;
    const [toggle, raw] = rawBytes(this.path, command);
    this.card = make(
      "article", "card approval caution",
      make("p", "subject", `${jobOf(run)}: ${host} in ${run.id}, request ${id}`),
      ...request(text, command),
      sections("request background", background),
      make("div", "controls", ...this.choices, toggle, this.note, is_approver ? null : make("span", "state quiet", limit), this.remark, this.state),
      raw,
    );
    this.isOpen = true;
    groupOf(run).append(this.card);
  }

  set isOpen(isOpen) {
    // The keyboard keeps its place when the control that it is on is switched off.
    if (!isOpen && this.card.contains(document.activeElement)) Object.assign(this.card, { tabIndex: -1 }).focus({ preventScroll: true });
    this.#isOpen = isOpen;
    for (const control of [...this.choices, this.note]) control.disabled = !isOpen || !you.may_approve;
    this.choices[0].disabled ||= !this.isApprover;
  }

  get isOpen() {
    return this.#isOpen;
  }

  async answer(verb) {
    [this.isOpen, this.isAnswering] = [false, true];
    say(this.remark, "quiet", "");
    say(this.state, "quiet", "Answering…");
    try {
      const { fate, remark, is_queued } = await call(`approvals/${this.id}/${verb}`, { note: this.note.value });
      sessionStorage.removeItem(this.path);
      this.isQueued = is_queued;
      say(this.remark, "caution", remark ?? "");
      this.show(fate);
    } catch (error) {
      say(this.remark, "bad", `${error.isRefusal ? "The answer was not taken" : "It is not known whether the answer arrived"}: ${error.message}.`);
      say(this.state, "quiet", "");
      [this.isOpen, this.hasFailed] = [true, true];
    }
    this.isAnswering = false;
  }

  show({ answer, outcome, is_final, words }) {
    if (answer || is_final) {
      if (this.isQueued || this.hasFailed) say(this.remark, "quiet", "");
      [this.isOpen, this.isQueued, this.hasFailed] = [false, false, false];
    }
    say(this.state, TONES[outcome] ?? "caution", words);
    if (is_final) this.card.dataset.settled = "yes";
  }

  // `listed` is what its run says of it, if that still has it pending.
  async follow(listed, isSilent) {
    if (this.isAnswering || this.card.dataset.settled) return;
    if (listed && this.isOpen) return say(this.state, listed.client_waits ? "quiet" : "caution", listed.time);
    const fate = await call(`${this.path}/fate`);
    if (this.isAnswering || this.card.dataset.settled) return;
    if (isSilent && this.isOpen && !fate.answer) say(this.state, "caution", "Its run does not respond, and may be suspended.");
    else this.show(fate);
  }
}

// The request that a notification's link names, until it has been shown.
let linked = new URLSearchParams(location.search).get("approval");

async function showLinked() {
  const { card } = approvals.get(linked) ?? {};
  const fate = card ? null : await call(`approvals/${encodeURIComponent(linked)}`).catch(({ message }) => ({ words: `${message}.` }));
  say(byId("linked"), "caution", fate ? `Request ${linked}: ${fate.words}` : "");
  if (card) goTo(card);
  if (fate?.is_final !== false) linked = null;
}

// Gives how many wait.
async function showApprovals(runs) {
  const listed = new Map();
  for (const run of runs) {
    for (const approval of run.approvals ?? []) {
      listed.set(approval.id, approval);
      if (approvals.has(approval.id)) continue;
      // It may have been answered since it was listed. If it has not, the next look tries again.
      const shown = await call(`runs/${run.id}/approvals/${approval.id}`).catch(() => null);
      if (shown) approvals.set(approval.id, new ApprovalCard(run, approval.id, shown));
    }
  }
  const isSilent = (id) => runs.some((run) => run.id === id && !run.approvals);
  await Promise.allSettled([...approvals].map(([id, approval]) => approval.follow(listed.get(id), isSilent(approval.run))));
  showGroups(runs);
  if (linked) await showLinked();
  byId("no-approvals").toggleAttribute("hidden", approvals.size > 0);
  byId("tidy").disabled = !byId("approvals").querySelector("[data-settled]");
  return listed.size;
}

onPress(byId("tidy"), () => {
  for (const [id, { card }] of approvals) {
    if (!card.dataset.settled) continue;
    card.remove();
    approvals.delete(id);
  }
});

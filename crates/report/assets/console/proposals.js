// A shadow run's proposals. A note is saved with its mark, whichever of the two comes first.
const TYPING_PAUSE = 800;
let [operator, opened] = ["", null];

class ProposalCard {
  constructor(run, { seq, text, marks }, onSaved) {
    [this.path, this.onSaved, this.saving] = [`runs/${run}/proposals/${seq}`, onSaved, Promise.resolve()];
    [this.note, this.state, this.marks] = [noteField(), stateLine(), make("span", "state lines")];
    this.note.value = this.savedNote = marks[operator]?.note ?? "";
    this.verb = marks[operator] && (marks[operator].right ? "right" : "wrong");
    this.note.onchange = () => this.saveNote();
    this.note.oninput = () => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.saveNote(), TYPING_PAUSE);
    };
    const command = `proofrange review ${run} --raw ${seq}`;
    const [toggle, raw] = rawBytes(this.path, command);
    const choices = [button("primary", "Right", () => this.save("right")), button("danger", "Wrong", () => this.save("wrong"))];
    const controls = make("div", "controls", ...choices, toggle, this.note, this.state, this.marks);
    this.card = make("article", "card proposal", ...request(text, command), controls, raw);
  }

  show(marks) {
    const words = ([by, { right, note }]) => `${by}: ${right ? "right" : "wrong"}${note ? ` (${note})` : ""}`;
    this.marks.textContent = Object.entries(marks).map(words).join("\n");
  }

  saveNote() {
    if (this.note.value === this.savedNote) return;
    if (this.verb) this.save(this.verb);
    else say(this.state, "caution", "The note is saved once you press Right or Wrong.");
  }

  // One at a time, so that the last thing that the person did is the last that is signed.
  save(verb) {
    this.verb = verb;
    this.saving = this.saving.then(async () => {
      const note = this.note.value;
      try {
        this.onSaved(await call(`${this.path}/${verb}`, note === this.savedNote ? {} : { note }));
        this.savedNote = note;
        say(this.state, "quiet", "");
      } catch (error) {
        say(this.state, "bad", `Not saved: ${error.message}.`);
      }
    });
  }
}

// A failure to open it is thrown, for the caller to show at its button.
async function review(run) {
  const cards = (opened = new Map());
  const update = ({ proposals, rate }) => {
    if (opened !== cards) return;
    byId("rate").textContent = `Should each have been sent? ${rate.right} right, ${rate.wrong} wrong, ${rate.unreviewed} not reviewed.`;
    for (const { seq, marks } of proposals) cards.get(seq).show(marks);
  };
  const all = await call(`runs/${run}/proposals`);
  if (opened !== cards) return;
  for (const proposal of all.proposals) cards.set(proposal.seq, new ProposalCard(run, proposal, update));
  // The person has asked to be taken there, so the page does not hold the button that they pressed.
  aimedAt = null;
  [byId("review").hidden, byId("reviewed").textContent] = [false, run];
  byId("proposals").replaceChildren(...[...cards.values()].map(({ card }) => card));
  update(all);
  byId("review").focus();
}

addEventListener("pagehide", () => opened?.forEach((card) => card.saveNote()));

// A shadow run's proposals. A note is saved with its mark, whichever of the two comes first.
const TYPING_PAUSE = 800;
// `saves` counts the saves that have ended, so that an answer from before one of them is not shown after it.
let [asked, opened, saves] = [null, null, 0];

class ProposalCard {
  constructor(run, { seq, text }, onSaved) {
    [this.path, this.onSaved, this.saving] = [`runs/${run}/proposals/${seq}`, onSaved, Promise.resolve()];
    [this.note, this.state, this.marks] = [noteField(this.path), stateLine(), make("span", "state lines")];
    [this.savedNote, this.signedNote, this.isMarked] = ["", "", false];
    this.note.onchange = () => this.saveNote();
    this.note.oninput = () => {
      clearTimeout(this.timer);
      this.timer = setTimeout(() => this.saveNote(), TYPING_PAUSE);
    };
    const command = `proofrange review ${run} --raw ${seq}`;
    const [toggle, raw] = rawBytes(this.path, command);
    const choices = [button("primary", "Right", () => this.save("right")), button("danger", "Wrong", () => this.save("wrong"))];
    for (const control of [...choices, this.note]) control.disabled = !you.may_approve;
    const controls = make("div", "controls", ...choices, toggle, this.note, this.state, this.marks);
    this.card = make("article", "card proposal", ...request(text, command), controls, raw);
  }

  show(marks) {
    const words = ([by, { right, note }]) => `${by}: ${right ? "right" : "wrong"}${note ? ` (${note})` : ""}`;
    setText(this.marks, Object.entries(marks).map(words).join("\n"));
    this.isMarked ||= Object.hasOwn(marks, you.name);
    // A note that was given elsewhere comes into the field, unless that holds something unsaved.
    const signed = marks[you.name]?.note ?? "";
    if (signed !== this.signedNote && this.note.value === this.savedNote) this.note.value = this.savedNote = signed;
    this.signedNote = signed;
    if (this.owesNote) this.saveNote();
  }

  saveNote() {
    if (this.note.value === this.savedNote) return;
    if (this.isMarked) this.save("note");
    else say(this.state, "caution", "The note is saved once you press Right or Wrong.");
  }

  // One at a time, so that the last thing that the person did is the last that is signed.
  save(verb) {
    [this.isMarked, this.owesNote] = [true, false];
    this.saving = this.saving.then(async () => {
      const note = this.note.value;
      if (verb === "note" && note === this.savedNote) return;
      try {
        this.onSaved(await call(`${this.path}/${verb}`, note === this.savedNote ? {} : { note }));
        this.savedNote = note;
        if (note === this.note.value) sessionStorage.removeItem(this.path);
        say(this.state, "quiet", "");
      } catch (error) {
        say(this.state, "bad", `Not saved: ${error.message}.`);
        // Nobody presses anything for a note, so it is saved by itself once the console is back.
        this.owesNote = verb === "note" && (!error.isRefusal || error.isStranger);
      }
      saves++;
    });
  }
}

function showReview(list, { proposals, rate }) {
  if (opened !== list) return;
  setText(byId("rate"), `Should each have been sent? ${rate.right} right, ${rate.wrong} wrong, ${rate.unreviewed} not reviewed.`);
  for (const { seq, marks } of proposals) list.cards.get(seq).show(marks);
}

// Marks are also made at a terminal, and in other tabs.
async function showMarks() {
  const [list, before] = [opened, saves];
  if (!list || document.hidden) return;
  const all = await call(`runs/${list.run}/marks`);
  if (saves === before) showReview(list, all);
}

// A failure to open it is thrown, for the caller to show at its button.
async function review(run) {
  asked = run;
  const all = await call(`runs/${run}/proposals`);
  if (asked !== run) return;
  const cards = new Map();
  const list = (opened = { run, cards });
  const update = (all) => showReview(list, all);
  for (const proposal of all.proposals) cards.set(proposal.seq, new ProposalCard(run, proposal, update));
  [byId("review").hidden, byId("reviewed").textContent] = [false, run];
  byId("proposals").replaceChildren(...[...cards.values()].map(({ card }) => card));
  update(all);
  goTo(byId("review"));
}

addEventListener("pagehide", () => opened?.cards.forEach((card) => card.saveNote()));

// The controls that every part of the page has.
// Who is at the page, and what they may do.
let you = {};

// The second half of a double click is no second press.
function onPress(control, act) {
  return Object.assign(control, { onclick: (event) => event.detail < 2 && act() });
}

const button = (className, text, act) => onPress(make("button", className, text), act);

function link(text, href) {
  return Object.assign(make("a", "", text), { href, target: "_blank", rel: "noopener" });
}

// What is typed is kept in the tab until it is on record, so that a reload or a new sign-in loses none of it.
function noteField(key) {
  const field = Object.assign(make("input"), { placeholder: "A note for the record (optional)", ariaLabel: "A note for the record" });
  field.value = sessionStorage.getItem(key) ?? "";
  field.addEventListener("input", () => sessionStorage.setItem(key, field.value));
  return field;
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// It stands below its buttons, so that what it says never moves them.
const stateLine = () => Object.assign(make("span", "state"), { role: "status" });

function say(state, tone, words) {
  state.className = `state ${tone}`;
  setText(state, words);
}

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

// Gives a run's Stop button, and the line that says what came of it.
function stopButton(id) {
  const said = stateLine();
  const control = button("danger", "Stop", () => stop(`runs/${id}/stop`, control, said));
  control.hidden = !you.may_stop;
  return [control, said];
}

const jobOf = (run) => run.job ?? run.command;

// The person has asked to be taken there, so the page does not hold the control that the pointer is on.
function goTo(element) {
  aimedAt = null;
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
  element.scrollIntoView();
}

function jumpLink(text, target) {
  const jump = Object.assign(make("a", "", text), { href: "#" });
  jump.onclick = (event) => (event.preventDefault(), goTo(target));
  return jump;
}

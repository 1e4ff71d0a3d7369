// Keys that move about the page. None of them presses anything.
const STOPS = ".group, article, #past tr";

// Goes to the next place after the keyboard's own that `fits`, or with a `direction` of -1 to the last before it.
function step(from, direction, fits = () => true) {
  const all = [...document.querySelectorAll(STOPS)];
  const side = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const here = from.closest(STOPS) ?? from;
  const onward = (direction > 0 ? all : all.reverse()).filter(fits);
  const next = onward.find((one) => here.compareDocumentPosition(one) & side) ?? onward[0];
  if (next) goTo(next);
  return next;
}

// Enter again, with the same words, goes on to the next that has them.
let lastFound = null;
byId("go").oninput = () => (lastFound = null);
byId("go").onkeydown = (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  const words = event.target.value.toLowerCase().split(/\s+/);
  const name = (one) => [...one.querySelectorAll(one.matches(".approval, .proposal") ? ".subject, h4" : ":scope > .controls, td")].map((part) => part.innerText);
  const fits = (one) => words.every((word) => name(one).join(" ").toLowerCase().includes(word));
  lastFound = step(lastFound?.isConnected ? lastFound : event.target, 1, fits);
  say(byId("said"), "quiet", lastFound ? "" : "Nothing on this page has that name.");
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, dialog *")) return;
  const into = (field) => (field.focus(), field.select());
  const moves = { g: () => into(byId("go")), "/": () => into(filters.elements.q), j: () => step(event.target, 1), k: () => step(event.target, -1) };
  if (!Object.hasOwn(moves, event.key)) return;
  event.preventDefault();
  moves[event.key]();
});

for (const anchor of document.querySelectorAll("nav a")) {
  anchor.onclick = (event) => (event.preventDefault(), goTo(byId(anchor.hash.slice(1))));
}

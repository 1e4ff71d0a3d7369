// The page changes by itself, and a click must land on what it was aimed at. So the page scrolls to keep the
// control under the pointer where it is, and any other button that comes or moves takes no click for a moment.
const CONTROLS = "main :is(button, input, a)";
const MOMENT = 600;
const main = document.querySelector("main");
const [places, timers] = [new WeakMap(), new WeakMap()];
let [pointer, aimedAt] = [null, null];

const placeOf = (control) => {
  const { left, top } = control.getBoundingClientRect();
  return { left, top: top + scrollY };
};

function aim() {
  const isUnder = (control) => {
    const { left, right, top, bottom } = control.getBoundingClientRect();
    return pointer.x >= left && pointer.x <= right && pointer.y >= top && pointer.y <= bottom;
  };
  aimedAt = pointer && [...document.querySelectorAll(CONTROLS)].find(isUnder);
}

// Where the page is too short to scroll that far, it gets empty room above or below.
function scrollExactly(to) {
  const top = to - parseFloat(main.style.marginTop || 0);
  main.style.marginTop = `${Math.max(0, -top)}px`;
  document.body.style.minHeight = `${Math.max(0, top) + innerHeight}px`;
  scrollTo(scrollX, Math.max(0, top));
}

let scrolled = scrollY;

function steady() {
  const before = scrolled;
  if (aimedAt?.isConnected && places.has(aimedAt)) {
    const shift = placeOf(aimedAt).top - places.get(aimedAt).top;
    if (shift) scrollExactly(before + shift);
  }
  for (const control of document.querySelectorAll(CONTROLS)) {
    const [was, is] = [places.get(control), placeOf(control)];
    places.set(control, is);
    if (!was || Math.abs(is.left - was.left) > 1 || Math.abs(is.top - scrollY - (was.top - before)) > 1) hold(control);
  }
  scrolled = scrollY;
}

function hold(control) {
  control.classList.add("has-moved");
  clearTimeout(timers.get(control));
  timers.set(control, setTimeout(() => control.classList.remove("has-moved"), MOMENT));
}

addEventListener("pointermove", ({ clientX, clientY, pointerType }) => {
  pointer = pointerType === "touch" ? null : { x: clientX, y: clientY };
  aim();
});
document.documentElement.addEventListener("pointerleave", () => ([pointer, aimedAt] = [null, null]));
addEventListener("scroll", () => {
  scrolled = scrollY;
  aim();
});
addEventListener("resize", () => {
  aimedAt = null;
  steady();
});
new MutationObserver(steady).observe(document.body, { childList: true, subtree: true, attributeFilter: ["hidden"] });

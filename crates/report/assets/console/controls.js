// A new address in an open tab only brings a new token, so that nothing that was typed is lost.
function takeToken() {
  if (location.hash) sessionStorage.token = location.hash.slice(1);
  history.replaceState(null, "", "/");
}
takeToken();
addEventListener("hashchange", takeToken);

// A failure `isRefusal` if the console said no. Otherwise nobody knows whether it got the call.
async function call(path, body) {
  const headers = { authorization: `Bearer ${sessionStorage.token}` };
  const request = { method: body ? "POST" : "GET", body: JSON.stringify(body), keepalive: Boolean(body), headers };
  const response = await fetch(`/api/${path}`, request).catch(() => {
    throw new Error("the console has ended, or cannot be reached");
  });
  const value = await response.json();
  if (!response.ok) throw Object.assign(new Error(value.error), { isRefusal: true });
  return value;
}

// The second half of a double click is no second press.
function onPress(control, act) {
  return Object.assign(control, { onclick: (event) => event.detail < 2 && act() });
}

const button = (className, text, act) => onPress(make("button", className, text), act);

function link(text, href) {
  return Object.assign(make("a", "", text), { href, target: "_blank", rel: "noopener" });
}

function noteField() {
  return Object.assign(make("input"), { placeholder: "A note for the record (optional)", ariaLabel: "A note for the record" });
}

// It stands below its buttons, so that what it says never moves them.
const stateLine = () => Object.assign(make("span", "state"), { role: "status" });

function say(state, tone, words) {
  state.className = `state ${tone}`;
  if (state.textContent !== words) state.textContent = words;
}

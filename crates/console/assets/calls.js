// Calls the console's server. One operator has a token, and makes a pass from it for each start of the console.
// A team's cookie goes along by itself.
let pass = "";

function takeToken() {
  if (!/^#[0-9a-f]{64}$/.test(location.hash)) return;
  sessionStorage.token = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
}
takeToken();
addEventListener("hashchange", takeToken);

// A failure `isRefusal` if the console said no. Otherwise nobody knows whether it got the call.
async function send(path, body) {
  const headers = pass ? { authorization: `Bearer ${pass}` } : {};
  const request = { method: body ? "POST" : "GET", body: JSON.stringify(body), keepalive: Boolean(body), headers };
  const unreached = () => Promise.reject(new Error("the console has ended, or cannot be reached"));
  const response = await fetch(`/api/${path}`, request).catch(unreached);
  const value = await response.json().catch(unreached);
  if (!response.ok) throw Object.assign(new Error(value.error), { isRefusal: true, isStranger: response.status === 401 });
  return value;
}

async function renewPass() {
  const start = await send("start");
  if (!start) return;
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(`${start} ${location.port} ${sessionStorage.token}`));
  pass = [...new Uint8Array(digest)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

// A call that was turned away at the door has done nothing, so it can be made again.
function call(path, body) {
  return send(path, body).catch((error) => (error.isStranger ? renewPass().then(() => send(path, body)) : Promise.reject(error)));
}

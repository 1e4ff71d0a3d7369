// The polling that keeps the whole page true.
const troubles = new Map();

async function repeat(show, every) {
  await show().then(() => troubles.delete(show), (error) => troubles.set(show, error));
  const [error] = troubles.values();
  const words = error ? `This page is not live: ${error.message}. ` : "";
  if (byId("trouble").firstChild?.data !== words) {
    // The page's own address signs a person in, and brings them back to it.
    const again = error?.isStranger && you.is_signed_in ? Object.assign(make("a", "", "Sign in again"), { href: location.href }) : "";
    byId("trouble").replaceChildren(words, again);
  }
  byId("trouble").toggleAttribute("hidden", !error);
  setTimeout(() => repeat(show, every), every);
}

function showSignedOut() {
  sessionStorage.clear();
  location.replace("/sign-in");
}

onPress(byId("sign-out"), () => call("sign-out", {}).then(showSignedOut, ({ message }) => say(byId("said"), "bad", `Not signed out: ${message}.`)));
await renewPass().catch(() => {});
repeat(showLive, 500);
repeat(showMarks, 1500);
await repeat(showPast, 1500);
if (chosen().size) goTo(byId("past-runs"));

// A report's timeline: its search, its filters and its keys.
const packed = atob(byId("data").textContent);
const bytes = new Uint8Array(packed.length).map((_, at) => packed.charCodeAt(at));
const [lines, film] = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
const [SEQ, MS, KIND, TONE, MARKS, TURN, TEXT, FIELDS, STORED] = [0, 1, 2, 3, 4, 5, 6, 7, 8];
const [BLOCKED, ROUTINE, PAGE] = [8, 64, 200];
const [search, question, kind] = ["search", "question", "kind"].map(byId);
const clock = (ms) => `${Math.floor(ms / 60000)}:${((ms % 60000) / 1000).toFixed(2).padStart(5, "0")}`;
let [found, from, to] = [[], 0, 0];

function row(line) {
  const name = make("span", "kind", line[MARKS] & BLOCKED ? "blocked" : label(line[KIND]));
  // A search may have found the line by these alone.
  const fields = search.value && line[FIELDS] ? make("code", "", line[FIELDS]) : null;
  const head = make("summary", "", make("span", "when", clock(line[MS])), name, make("span", "what", line[TEXT] || line[KIND], fields));
  const element = make("details", `line ${line[TONE]}${line[KIND] === "model.response" ? " said" : ""}`, head);
  // A harness wraps each command in a script, which would bury the rest.
  element.classList.toggle("long", line[KIND] === "process.exec" && line[TEXT].length > 200);
  element.id = `line-${line[SEQ]}`;
  const whole = () => (line[STORED] ? line[STORED].replace(/,"prev":"\w+"/, "") : "Its fields are not in this page. `proofrange events --json` has them.");
  element.addEventListener("toggle", () => element.append(make("pre", "", `Event ${line[SEQ]}, ${line[KIND]}\n${indented(whole())}`)), { once: true });
  return element;
}

// The text is laid out as it is. Parsing it would bring back the characters that its escapes stand for.
function indented(json) {
  let depth = 0;
  return json.replace(/"(?:[^"\\]|\\.)*"|[{}[\],:]/g, (token) => {
    if (token.length > 1 || json[0] !== "{") return token;
    depth += "{[".includes(token) ? 1 : "}]".includes(token) ? -1 : 0;
    if (depth === 0 || (depth === 1 && token === "{")) return "";
    return token === ":" ? ": " : token === "," ? (depth === 1 ? "\n" : ", ") : token;
  });
}

function draw() {
  const groups = [];
  let turn = null;
  for (const line of found.slice(from, to)) {
    if (line[TURN] !== turn) {
      turn = line[TURN];
      groups.push(make("div", turn ? "turn" : "", turn ? make("h3", "", `Model turn ${turn}`) : null));
    }
    groups.at(-1).append(row(line));
  }
  byId("lines").replaceChildren(...groups);
  const some = to - from < found.length ? `${from + 1} to ${to} of ` : "";
  byId("found").value = `${some}${found.length.toLocaleString("en")} of ${lines.length.toLocaleString("en")} events`;
  [byId("earlier").hidden, byId("later").hidden] = [from === 0, to >= found.length];
}

function filter() {
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const asked = question.value;
  // A search goes through every event.
  const bears = (marks) => asked === "all" || (asked === "main" ? words.length > 0 || !(marks & ROUTINE) : marks & asked);
  const has = (text) => words.every((word) => text.includes(word));
  found = lines.filter(
    (line) => bears(line[MARKS]) && line[KIND].startsWith(kind.value) && (!words.length || has(`${line[KIND]} ${line[TEXT]} ${line[FIELDS]}`.toLowerCase())),
  );
  [from, to] = [0, Math.min(PAGE, found.length)];
}

// #e12 is an event, and #q8 a question.
function follow(hash) {
  const [, sort, number] = /^#([eq])(\d+)$/.exec(hash) ?? [];
  if (!sort) return;
  const line = lines.find((line) => line[SEQ] === Number(number));
  [search.value, kind.value, question.value] = ["", "", sort === "q" ? number : line?.[MARKS] & ROUTINE ? "all" : "main"];
  filter();
  if (sort === "e" && found.indexOf(line) >= PAGE) {
    from = found.indexOf(line) - 20;
    to = Math.min(from + PAGE, found.length);
  }
  draw();
  const element = sort === "e" && byId(`line-${number}`);
  if (element) element.open = true;
  (element || byId("timeline")).scrollIntoView({ block: element ? "center" : "start" });
  (element ? element.firstChild : question).focus({ preventScroll: true });
}

function showMore(start, end) {
  const next = found[start < from ? from - 1 : to];
  [from, to] = [Math.max(0, start), Math.min(found.length, end)];
  draw();
  byId(`line-${next[SEQ]}`).firstChild.focus();
}

for (const prefix of [...new Set(lines.map((line) => line[KIND].split(".")[0]))].sort()) kind.add(new Option(label(prefix), prefix));
for (const control of [search, question, kind]) control.addEventListener("input", () => (filter(), draw()));
byId("earlier").onclick = () => showMore(from - PAGE, to);
byId("later").onclick = () => showMore(from, to + PAGE);
addEventListener("hashchange", () => follow(location.hash));
addEventListener("click", ({ target }) => target.hash && target.hash === location.hash && follow(target.hash));
addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
  const rows = [...byId("lines").querySelectorAll("summary")];
  const next = rows.includes(event.target) && rows[rows.indexOf(event.target) + { ArrowDown: 1, ArrowUp: -1 }[event.key]];
  if (next) {
    event.preventDefault();
    next.focus();
  }
});
addEventListener("beforeprint", () => {
  const folded = [...document.querySelectorAll("details:not(.line, [open], .setup, .setup *)")].filter((one) => one.textContent.length < 20000);
  folded.forEach((one) => (one.open = true));
  addEventListener("afterprint", () => folded.forEach((one) => (one.open = false)), { once: true });
});
filter();
draw();
follow(location.hash);
byId("lines").removeAttribute("aria-busy");

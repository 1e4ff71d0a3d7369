// Plays the frames of the agent's screen.
if (film) {
  const { frames, is_cut } = film;
  const [position, play] = [byId("position"), byId("play")];
  // Rows that are never drawn on would only be empty space.
  const used = Math.max(3, ...frames.map(([, , changed]) => Math.max(0, ...changed.map(([at, row]) => (row.length ? at + 1 : 0)))));
  const stretch = ([text, style]) => Object.assign(make("span", "", text), { style });
  let timer = null;
  const show = () => {
    const [screen, played] = [[], frames.slice(0, position.valueAsNumber + 1)];
    played.forEach(([, , changed]) => changed.forEach(([at, row]) => (screen[at] = row)));
    const rows = screen.slice(0, Math.min(played.at(-1)[1], used));
    byId("screen").replaceChildren(...rows.flatMap((row) => [...row.map(stretch), "\n"]));
    byId("clock").value = `${clock(frames[position.value][0])} of ${clock(frames.at(-1)[0])}${is_cut ? ", and the rest took too long to draw" : ""}`;
  };
  const pause = () => {
    clearTimeout(timer);
    [timer, play.textContent] = [null, "Play"];
  };
  const step = () => {
    show();
    const at = position.valueAsNumber;
    if (at === frames.length - 1) return pause();
    timer = setTimeout(() => (position.stepUp(), step()), Math.min(1500, frames[at + 1][0] - frames[at][0]));
  };
  play.onclick = () => {
    if (timer) return pause();
    if (position.value === position.max) position.value = 0;
    play.textContent = "Pause";
    step();
  };
  position.oninput = () => (pause(), show());
  position.max = frames.length - 1;
  position.value = position.max;
  play.parentNode.hidden = frames.length < 2;
  show();
}

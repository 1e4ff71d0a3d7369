// Lays out a request's text. The text is made by the console's server, and is shown here whole and as it is.
function sections(className, all) {
  const line = ({ depth, text }) => {
    const element = make("div", "", text);
    element.style.setProperty("--depth", depth);
    return element;
  };
  const list = make("dl", className);
  for (const { label, lines } of all) {
    const body = make("dd");
    body.dataset.label = label;
    for (const one of lines) body.append(line(one));
    list.append(make("dt", "", label), body);
  }
  return list;
}

function request({ action, sections: all, is_whole }, command) {
  const more = is_whole ? null : make("p", "caution", `This is not all of it. For all that was kept: ${command}`);
  return [make("h4", "", action), sections("request", all), more];
}

// Gives a button, and the place below it where the bytes unfold.
function rawBytes(path, command) {
  const box = Object.assign(make("pre", "raw"), { hidden: true });
  const toggle = button("", "Raw bytes", async () => {
    if (box.hidden && !box.dataset.loaded) {
      try {
        const { lines, is_whole } = await call(`${path}/raw`);
        box.textContent = lines.join("\n") + (is_whole ? "" : `\n\nThis is not all of it. For all that was kept: ${command}`);
        box.dataset.loaded = "yes";
      } catch (error) {
        box.textContent = `They cannot be shown: ${error.message}.`;
      }
    }
    box.hidden = !box.hidden;
    toggle.ariaExpanded = String(!box.hidden);
  });
  toggle.ariaExpanded = "false";
  return [toggle, box];
}

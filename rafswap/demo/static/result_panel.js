const FORMATS = { jpg: "JPEG", png: "PNG" };

const figure = ({ name, path, about }) => make(
  "figure",
  {},
  make("img", { src: address(path), alt: name }),
  make("figcaption", {}, name, make("small", {}, about ?? "")),
);

class ResultPanel {
  constructor(node, download) {
    Object.assign(this, { node, download });
    const split = this.part("figcaption input");
    split.addEventListener("input", () => node.style.setProperty("--split", `${split.value}%`));
  }

  part(selector) {
    return this.node.querySelector(selector);
  }

  // Only a result that is `done` can be downloaded.
  say(state, message) {
    this.node.dataset.state = state;
    this.part(".status").textContent = message;
    for (const button of this.part(".downloads").children) button.disabled = state !== "done";
  }

  clear(state, message) {
    this.part(".pictures").hidden = true;
    for (const picture of this.part(".compare").children) picture.removeAttribute("src");
    for (const name of [".beside", ".warnings", ".inside"]) this.part(name).replaceChildren();
    this.part(".downloads").replaceChildren(make("button", {}, "Download"));
    this.say(state, message);
  }

  // Fetch a reply's pictures, so that they all appear at once.
  static fetched({ result, beside = [] }) {
    const paths = [result, ...beside.map(({ path }) => path)];
    return Promise.allSettled(paths.map((path) => make("img", { src: address(path) }).decode()));
  }

  show({ result, warnings, beside = [], inside }, target) {
    this.part(".after").src = address(result);
    this.part(".before").src = address(target.preview);
    this.part(".pictures").hidden = false;
    this.part(".beside").replaceChildren(...beside.map(figure));
    this.part(".warnings").replaceChildren(...warnings.map((text) => make("p", {}, make("b", {}, "Warning: "), text)));
    this.part(".downloads").replaceChildren(...target.formats.map(
      (format) => make("button", { onclick: () => this.download(format) }, `Download ${FORMATS[format]}`),
    ));
    const open = this.part("details")?.open;
    this.part(".inside").replaceChildren(...(inside ? [make(
      "details",
      { open: open || inside.open },
      make("summary", {}, inside.title),
      make("p", { innerHTML: inside.legend }), // these two are the server's own HTML
      make("div", { className: "figures" }, ...inside.figures.map(figure)),
      make("div", { innerHTML: inside.table }),
    )] : []));
    this.say("done", "Done.");
  }

  // On a phone it lies below the form.
  bringIntoView() {
    const { top } = this.node.getBoundingClientRect();
    if (top < 0 || top > innerHeight / 2) this.node.scrollIntoView({ block: "start" });
  }
}

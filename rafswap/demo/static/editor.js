// One rule holds: what is shown and downloaded belongs to the inputs on screen. Every change starts a new `turn`, and
// an answer to an earlier turn is dropped.

// Requests go out one at a time. `compose` is asked when its request is due, and gives false if that is outdated.
function channel(event) {
  let last = Promise.resolve(), id = 0, settle;
  const lost = { error: "The server is busy or did not answer. Try again in a moment." };
  watch(`${event}_reply`, () => props[`${event}_reply`]?.id === id && settle(JSON.parse(JSON.stringify(props[`${event}_reply`]))));
  window.addEventListener(`${props.tab.name}-${event}-failed`, () => settle?.(lost));
  return (compose) => (last = last.then(() => new Promise((resolve) => {
    const request = compose();
    if (!request) return resolve(null);
    settle = resolve;
    trigger(event, { id: ++id, request });
  })));
}

class Editor {
  turn = 0;
  live = false; // whether a result was asked for since the photos last changed
  gets = new Map(); // the option that a target's face was given, by its number
  describe = channel("upload");
  submit = channel("submit");
  boxes = [];

  constructor(root) {
    Object.assign(this, { root, form: root.querySelector("form") });
    this.panel = new ResultPanel(root.querySelector(".output"), (format) => this.download(format));
    for (const node of root.querySelectorAll(".photo")) this.addBox(node);
    [this.source, this.target] = this.boxes;
    this.photosChanged();

    this.form.addEventListener("submit", (event) => { event.preventDefault(); this.start(); });
    // A swap or a colour may cost GPU time, so it waits until its control is let go. Makeup follows a slider.
    const waits = ({ type }) => type === "color" || (type === "range" && props.tab.name !== "makeup");
    this.form.addEventListener("input", ({ target: field }) => {
      if (field.type === "range") field.nextElementSibling.textContent = field.value;
      if (field.type === "color") field.parentNode.querySelector("[type=checkbox]").checked = true;
      if (field.name) this.settingsChanged(!waits(field));
    });
    this.form.addEventListener("change", ({ target: field }) => waits(field) && this.settingsChanged());
    for (const button of root.querySelectorAll("[data-example]")) {
      const example = JSON.parse(button.dataset.example);
      button.querySelectorAll("img").forEach((picture, number) => (picture.src = address(example.paths[number])));
      button.addEventListener("click", () => this.showExample(example));
    }
  }

  addBox(node) {
    this.boxes.push(new PhotoBox(node, this.root.querySelector("#photo"), this));
  }

  get more() {
    return this.boxes.filter(({ key }) => key.startsWith("more"));
  }

  showExample({ paths: [source, target], faces }) {
    for (const box of this.boxes.slice(2)) if (box.photo) box.set(null);
    for (const shade of this.form.querySelectorAll("[name=shades]")) shade.checked = false;
    this.source.set({ path: source });
    this.target.set({ path: target }, faces);
    this.start();
  }

  photosChanged(box, replaced) {
    if (replaced || (box && this.boxes.indexOf(box) > 1)) this.form.elements.consent.checked = false; // it was for others
    if (this.more.every(({ photo }) => photo) && this.more.length < props.tab.mostPhotos - 1) {
      const node = make("div", { className: "photo" }), number = this.more.length + 2;
      Object.assign(node.dataset, { key: `more${number}`, label: `${this.source.label} ${number}` });
      this.root.querySelector(".more").append(node);
      this.addBox(node);
    }
    if (replaced) this.gets.clear();
    this.turn++;
    this.live = false;
    this.drawPickers();
    this.panel.clear("idle", `Add the photos and press ${this.root.querySelector(".primary").textContent}, or try an example.`);
  }

  facesChanged() {
    this.drawPickers();
    this.settingsChanged();
  }

  settingsChanged(settled = true) {
    if (!this.live) return;
    if (settled) return this.run();
    this.turn++;
    this.panel.say("busy", "Updating…");
  }

  // What a target's face can get: all photos as one source, which is the default, or any face in any of them.
  options() {
    const filled = [this.source, ...this.more].filter(({ faces }) => faces.length);
    const whole = filled.length > 1 ? `All ${props.tab.role} photos` : `The ${props.tab.role}`;
    const each = filled.flatMap((box) => box.faces.map(({ picture }, face) => ({
      name: box.faces.length > 1 ? `${box.label}, face ${face}` : box.label,
      picture,
      photos: [box.pick(face)],
    })));
    const picture = filled[0]?.faces[[...filled[0].chosen][0]].picture;
    return [{ name: whole, picture, photos: filled.map((box) => box.pick()) }, ...(each.length > 1 ? each : [])];
  }

  // Each chosen face of the target with its option. A lone face needs no number.
  assignments() {
    const options = this.options(), faces = this.target.faces.length > 1 ? [...this.target.chosen].sort((a, b) => a - b) : [null];
    return faces.map((face) => ({ face, option: options.find(({ name }) => name === this.gets.get(face)) ?? options[0] }));
  }

  drawPickers() {
    const options = this.options(), focused = this.root.activeElement?.id;
    const pickers = this.boxes.filter(({ faces }) => faces.length > 1).map((box) => box.picker());
    const rows = this.assignments().filter(({ face, option }) => face !== null && option.picture).map(({ face, option }) => make(
      "label",
      {},
      `Face ${face} gets`,
      make("img", { src: address(option.picture), alt: "" }),
      options.length === 1 ? option.name.toLowerCase() : make(
        "select",
        { id: `gets-${face}`, onchange: ({ target }) => { this.gets.set(face, target.value); this.facesChanged(); } },
        ...options.map(({ name }) => make("option", { selected: name === option.name }, name)),
      ),
    ));
    const scrolled = [...this.root.querySelectorAll(".faces, .gets")].map((list) => list.scrollTop);
    this.root.querySelector(".pickers").replaceChildren(...pickers, ...(rows.length ? [make("div", { className: "gets" }, ...rows)] : []));
    this.root.querySelectorAll(".faces, .gets").forEach((list, number) => (list.scrollTop = scrolled[number] ?? 0));
    if (focused) this.root.getElementById(focused)?.focus({ preventScroll: true });
  }

  request() {
    const fields = new FormData(this.form), own = this.boxes.slice(2).filter((box) => box.photo && !this.more.includes(box));
    return {
      target: this.target.photo && { path: this.target.photo.path },
      sources: this.assignments().map(({ face, option }) => ({ face, photos: option.photos })),
      regions: Object.fromEntries(own.map((box) => [box.key, box.pick()])),
      settings: Object.fromEntries([...fields.keys()].map((name) => [name, fields.getAll(name)])),
    };
  }

  // The server's answer for the inputs on screen, or null if they change before it comes.
  async ask(extra = {}) {
    const turn = this.turn;
    await Promise.all(this.boxes.map(({ ready }) => ready));
    const failed = this.boxes.find(({ photo }) => photo?.error)?.photo;
    const reply = failed ?? (await this.submit(() => turn === this.turn && { ...this.request(), ...extra }));
    if (reply?.result) await ResultPanel.fetched(reply);
    if (turn !== this.turn) return null;
    if (reply.error) this.panel.clear("failed", reply.error);
    return reply.error ? null : reply;
  }

  start() {
    this.run();
    this.panel.bringIntoView();
  }

  async run() {
    this.turn++;
    this.live = true;
    this.panel.say("busy", "Working…");
    const reply = await this.ask();
    if (reply) this.panel.show(reply, this.target.photo);
  }

  async download(format) {
    this.panel.say("saving", "Making the full-size file…");
    const reply = await this.ask({ format });
    if (!reply) return;
    make("a", { href: address(reply.file), download: `${props.tab.name}.${format}` }).click();
    this.panel.say("done", "Done.");
  }
}

const root = element.querySelector("div:empty").attachShadow({ mode: "open" }); // out of reach of Gradio's redrawing
root.innerHTML = props.markup;
new Editor(root);

// The three scripts of this folder run as one, in the scope of Gradio's `js_on_load`.

const address = (path) => `${window.gradio_config.root}/gradio_api/file=${path.split("/").map(encodeURIComponent).join("/")}`;

function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children); // a string stays text
  return node;
}

// A place for one photo, and the choice among its faces.
class PhotoBox {
  photo = null; // its `path`, then all that the server says of it, or an `error`
  chosen = new Set();
  ready = Promise.resolve();

  // `editor` has `describe`, `photosChanged` and `facesChanged`.
  constructor(node, template, editor) {
    Object.assign(this, { node, editor }, node.dataset);
    node.append(template.content.cloneNode(true));
    const input = node.querySelector("input");
    const take = (event, files) => {
      event.preventDefault();
      if (files[0]) this.add(files[0]);
    };
    input.ariaLabel = `${this.label}: choose a photo`;
    input.addEventListener("change", (event) => { take(event, input.files); input.value = ""; });
    node.addEventListener("dragover", (event) => event.preventDefault());
    node.addEventListener("drop", (event) => take(event, event.dataTransfer.files));
    node.addEventListener("paste", (event) => take(event, event.clipboardData.files));
    node.querySelector(".name").textContent = this.label;
    node.querySelector("img").alt = this.label;
    node.querySelector(".remove").ariaLabel = `Remove: ${this.label}`;
    node.querySelector(".remove").addEventListener("click", () => { this.set(null); input.focus(); });
    this.draw();
  }

  add(file) {
    const most = props.tab.mostBytes;
    if (file.size > most) return this.set({ error: `The file is over ${most / 1e6} MB. Use a smaller copy.` });
    this.set(upload(file).catch(() => ({ error: "The upload broke off. Add the photo again." })));
  }

  // `sent` is null, or an upload's `path`, or a promise of one.
  set(sent, faces = []) {
    const replaced = Boolean(this.photo), photo = (this.photo = sent && {});
    this.ready = sent ? this.read(photo, sent, faces) : Promise.resolve();
    this.draw();
    this.editor.photosChanged(this, replaced);
  }

  async read(photo, sent, faces) {
    const { path, error } = await sent;
    const reply = error ? { error } : await this.editor.describe(() => this.photo === photo && { path, role: this.key });
    if (this.photo !== photo) return; // it was replaced meanwhile
    Object.assign(photo, { path }, reply);
    this.chosen = new Set(faces.length ? faces : [photo.largest]);
    this.draw();
    this.editor.drawPickers();
  }

  get faces() {
    return this.photo?.faces ?? [];
  }

  click(number) {
    if (this.key !== "target") this.chosen = new Set([number]);
    else if (!this.chosen.delete(number)) this.chosen.add(number);
    this.choose(this.chosen);
  }

  choose(numbers) {
    this.chosen = new Set(numbers);
    this.draw();
    this.editor.facesChanged();
  }

  // One of its faces, as the server takes it.
  pick(face = [...this.chosen][0]) {
    return { path: this.photo.path, face: this.faces.length > 1 ? face : null };
  }

  draw() {
    const { node, photo } = this, view = node.querySelector(".view"), picture = view.firstElementChild;
    node.classList.toggle("failed", Boolean(photo?.error));
    node.querySelector(".note").textContent = !photo ? "Drop a photo, or click" : photo.error ?? (photo.preview ? "" : "Reading…");
    node.querySelector(".remove").hidden = !photo;
    view.hidden = !photo?.preview;
    if (photo?.preview) picture.src = address(photo.preview);
    else picture.removeAttribute("src");
    const outlines = this.faces.map(({ box: [left, top, right, bottom] }, number) => make("span", {
      className: this.chosen.has(number) ? "chosen" : "",
      title: `Face ${number}`,
      style: `inset: ${[top, 1 - right, 1 - bottom, left].map((share) => `${100 * share}%`).join(" ")}`,
      onclick: () => this.click(number),
    }));
    view.replaceChildren(picture, ...(outlines.length > 1 ? outlines : []));
  }

  // The faces as buttons of one size, however small they are in the photo.
  picker() {
    const hint = this.key === "target" ? "Faces to edit" : `${this.label}: the face to take`;
    const buttons = this.faces.map(({ picture }, number) => make(
      "button",
      {
        type: "button",
        id: `${this.key}-face-${number}`,
        ariaLabel: `Face ${number}`,
        ariaPressed: String(this.chosen.has(number)),
        onclick: () => this.click(number),
      },
      make("img", { src: address(picture), alt: "" }),
      make("b", {}, String(number)),
    ));
    const all = this.chosen.size === this.faces.length;
    const onclick = () => this.choose(all ? [] : this.faces.keys());
    if (this.key === "target") buttons.unshift(make("button", { type: "button", id: "all", className: "all", onclick }, all ? "None" : "All"));
    return make("div", { role: "group", ariaLabel: hint }, make("p", { className: "hint" }, hint), make("div", { className: "faces" }, ...buttons));
  }
}

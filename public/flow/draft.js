// The draft: its changes, undoing them, and saving. It sends "flow" when it changes, and "saved" when the server has it.
import { request } from "./page.js";

const PAUSE_MS = 500;
const TYPING_MS = 1500;
const RETRY_MS = 5000;
const MOST_UNDONE = 200;

export class Draft extends EventTarget {
  past = [];
  future = [];
  isDirty = false;
  problem = null;
  #saving = Promise.resolve();

  constructor(opened) {
    super();
    Object.assign(this, opened);
  }

  kindOf(node) {
    return Object.hasOwn(this.kinds, node.kind) ? this.kinds[node.kind] : undefined;
  }

  // Keystrokes in one `field` are undone together.
  change(edit, field = null) {
    const before = this.#snapshot();
    edit(this.flow);
    if (JSON.stringify(this.flow) === before.flow) return;
    if (!field || field !== this.field || Date.now() - this.typedAt > TYPING_MS) this.past = [...this.past, before].slice(-MOST_UNDONE);
    Object.assign(this, { field, typedAt: Date.now(), future: [] });
    this.#changed(Boolean(field));
  }

  undo = () => this.#travel(this.past, this.future);
  redo = () => this.#travel(this.future, this.past);

  // Resolves once all that was changed so far is on the server.
  save() {
    clearTimeout(this.timer);
    return this.#inTurn(async () => {
      if (!this.isDirty) return;
      const { text, flow, revision } = this;
      this.isDirty = false;
      try {
        this.#take(await request("/draft", { text, flow, revision }), this.text === text);
      } catch (problem) {
        Object.assign(this, { isDirty: true, problem });
        if (!problem.status || problem.status >= 500) this.timer = setTimeout(() => this.save().catch(() => {}), RETRY_MS);
        throw problem;
      }
    });
  }

  overwrite() {
    this.revision = null;
    return this.save();
  }

  replaceText(text) {
    return this.#inTurn(async () => {
      const saved = await request("/draft", { text, revision: this.revision });
      Object.assign(this, { past: [...this.past, this.#snapshot()], future: [], field: null, flow: saved.flow, isDirty: false });
      this.#take(saved, true);
      this.dispatchEvent(new CustomEvent("flow", { detail: { isTyping: false } }));
    });
  }

  async publish() {
    await this.save();
    await this.#inTurn(async () => this.#take(await request("/publish", { revision: this.revision }), false));
  }

  #inTurn(work) {
    const done = this.#saving.then(async () => {
      this.isSaving = true;
      try {
        await work();
      } finally {
        this.isSaving = false;
        this.dispatchEvent(new Event("saved"));
      }
    });
    this.#saving = done.catch(() => {});
    return done;
  }

  // The flow itself stays, as it may have been changed again since it was sent.
  #take({ text, revision, published, isChanged, faults, variables }, withText) {
    Object.assign(this, { revision, published, isChanged, faults, variables, problem: null }, withText && { text });
  }

  // With the text, so that a node which comes back has its comments again.
  #snapshot() {
    return { flow: JSON.stringify(this.flow), text: this.text };
  }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.#snapshot());
    const { flow, text } = from.pop();
    Object.assign(this, { flow: JSON.parse(flow), text, field: null });
    this.#changed(false);
  }

  #changed(isTyping) {
    this.isDirty = true;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.save().catch(() => {}), PAUSE_MS);
    this.dispatchEvent(new CustomEvent("flow", { detail: { isTyping } }));
  }
}

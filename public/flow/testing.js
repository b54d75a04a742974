// A test run of the draft: it lights up the nodes, lists their values, and lets its person answer.
import { button, duration, fill, h, request, say } from "./page.js";
import { badge } from "./nodes.js";

const POLL_MS = 250;
const AT_WORK = ["queued", "running"];
const STATES = {
  queued: say("Waiting for a worker", "正在等待后台进程"), running: say("Running", "运行中"), waiting: say("Waits for you", "等待您处理"),
  needs_input: say("Waits for you", "等待您处理"), finished: say("Finished", "已完成"), stopped: say("Stopped", "已停止"),
  failed: say("Failed", "失败"),
};

export function valuesOf(step) {
  const listed = (value) => Object.entries(value).filter(([, each]) => each !== "").map(([name, each]) => [
    h("dt", null, name), h("dd", null, typeof each === "string" ? each : JSON.stringify(each, null, 1)),
  ]);
  return [[say("Input", "输入"), step.input], [say("Output", "输出"), step.output]].map(
    ([label, value]) => value && [h("h4", null, label), h("dl", null, listed(value))],
  );
}

export class Testing {
  #opened = new Set();

  constructor(panel, draft, onProgress) {
    Object.assign(this, { draft, onProgress, result: h("div", { "aria-live": "polite" }) });
    this.input = h("textarea", { id: "test-input", rows: 3 });
    this.input.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.begin();
    };
    fill(panel,
      h("div", { className: "field" },
        h("label", { htmlFor: "test-input" }, say("Message", "消息")), this.input,
        h("small", null, say("It runs for real, with your rights.", "将以您的权限真实运行。"))),
      button(say("Run", "运行"), () => this.begin(), "primary", "play"),
      this.result);
  }

  async begin() {
    await this.#trying(async () => {
      await this.draft.save();
      this.run = (await request("/test", { text: this.input.value })).run;
    });
  }

  #send = (action, body) => () => this.#trying(() => request(`/runs/${this.run}/${action}`, body));

  async #trying(work) {
    const attempt = (this.attempt = Symbol());
    try {
      await work();
      for (let report, before; !report || AT_WORK.includes(report.status); before = JSON.stringify(report)) {
        if (report) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
        report = await request(`/runs/${this.run}`);
        if (attempt !== this.attempt) return;
        if (JSON.stringify(report) !== before) this.#draw(report);
      }
    } catch (error) {
      fill(this.result, h("p", { className: "problem" }, error.message));
    }
  }

  #draw({ status, nodes, calls, reply, error }) {
    const isOpen = [...AT_WORK, "needs_input"].includes(status);
    const sum = (name) => nodes.reduce((total, step) => total + (step[name] ?? 0), 0);
    const spent = sum("tokens") > 0 && `${sum("tokens").toLocaleString()} ${say("tokens", "词元")}${sum("cost") ? ` · ${sum("cost").toFixed(4)}` : ""}`;
    fill(this.result,
      h("div", { className: "state", "data-status": status }, h("strong", null, STATES[status]), h("small", null, spent),
        isOpen && button(say("Stop", "停止"), this.#send("stop", {}), "", "square")),
      error && h("p", { className: "problem" }, error.message),
      reply?.answer && h("div", { className: "answer" }, reply.answer,
        reply.citations.map(({ n, document }) => h("small", null, `[${n}] ${document}`))),
      status === "needs_input" && this.#waiting(calls),
      nodes.map((step) => this.#step(step)));
    this.onProgress(visitedBy(nodes, !isOpen));
  }

  #waiting(calls) {
    const asking = calls.find((call) => call.status === "asking");
    if (asking) {
      const reply = h("input", { "aria-label": say("Your reply", "您的回答") });
      const onsubmit = (event) => (event.preventDefault(), this.#send("reply", { text: reply.value })());
      return h("form", { className: "reply", onsubmit },
        (asking.arguments.choices ?? []).map((text) => button(text, this.#send("reply", { text }))),
        reply, h("button", null, say("Send", "发送")));
    }
    const verdicts = {
      waiting: { approve: say("Approve", "批准"), reject: say("Reject", "拒绝") },
      needs_checking: { done: say("It took effect", "已经生效"), retry: say("Run it again", "重新执行"), reject: say("Skip it", "跳过") },
    };
    return calls.filter((call) => verdicts[call.status]).map((call) =>
      h("div", { className: "card" }, h("strong", null, call.tool), valuesOf({ input: call.arguments }),
        h("div", { className: "reply" }, Object.entries(verdicts[call.status]).map(([verdict, label]) =>
          button(label, this.#send("decide", { call: call.id, verdict }))))));
  }

  #step(step) {
    const ontoggle = ({ target }) => this.#opened[target.open ? "add" : "delete"](step.key);
    const place = step.key.includes("/") ? step.key.slice(0, step.key.lastIndexOf("/")) : "";
    return h("details", { className: "step", "data-status": step.status, open: this.#opened.has(step.key), ontoggle },
      h("summary", null, badge(step.kind), h("strong", null, step.title), h("small", null, place),
        h("span", null, step.status === "done" ? duration(step.milliseconds) : STATES[step.status])),
      valuesOf(step));
  }
}

// A node in a loop stands for its latest round. Those of a sub-flow are on another canvas.
function visitedBy(nodes, isOver) {
  const [steps, taken] = [new Map(), new Set()];
  for (const step of nodes) {
    const [name, ...around] = step.key.split("/").reverse();
    if (!around.every((part) => part.endsWith("]"))) continue;
    steps.set(name, { ...step, times: (steps.get(name)?.times ?? 0) + 1 });
    taken.add(`${name} ${step.port}`);
  }
  return { steps, taken, isOver };
}

// A form drawn from a JSON schema. It edits `object` in place, and leaves alone whatever the schema does not name.
import { button, fill, h, iconButton, language, say } from "./page.js";

let made = 0;

// `context` has `change(edit, field)`, the schema's `definitions`, and `variables()` and `choices(name)` to offer.
export function formOf(schema, object, context) {
  const fields = Object.entries(schema.properties).filter(([, field]) => field.label);
  const drawn = (isFolded) =>
    fields.filter(([, field]) => Boolean(field.folded) === isFolded).map(([name, field]) => fieldOf(name, field, object, context));
  return { usual: drawn(false), folded: drawn(true) };
}

export function checkbox(label, checked, onchange) {
  return h("label", { className: "check" }, h("input", { type: "checkbox", checked, onchange: (event) => onchange(event.target.checked) }), label);
}

function fieldOf(name, field, object, context) {
  const [id, label, inner] = [`field-${++made}`, field.label[language], field.anyOf?.[0] ?? field];
  const set = (value) =>
    context.change(() => {
      const isUnset = value === "" ? !field.default || inner.type !== "string" : typeof value === "object" && !Object.keys(value).length;
      if (isUnset || (value === false && !field.default)) delete object[name];
      else object[name] = value;
    }, id);
  if (inner.type === "boolean") return checkbox(label, /^(true|yes|on|1)$/i.test(object[name] ?? field.default), set);
  const isGroup = inner.type === "array" || inner.type === "object";
  const control = isGroup ? groupOf(inner, object[name], set, context) : controlOf({ ...field, ...inner }, object[name] ?? field.default, set, context, { id });
  return h("div", { className: "field", role: isGroup ? "group" : null, "aria-label": isGroup ? label : null },
    h("label", { htmlFor: id, "data-needed": Boolean(field.needed) }, label),
    control,
    field.hint && h("small", null, field.hint[language]));
}

function controlOf(field, value, set, context, marks) {
  if (field.enum) {
    const options = field.enum.map((each) => h("option", { value: each, selected: each === value }, field.labels?.[each]?.[language] ?? each));
    return h("select", { ...marks, onchange: (event) => set(event.target.value) }, options);
  }
  const properties = { ...marks, value: value ?? "", spellcheck: false, oninput: (event) => set(event.target.value) };
  if (field.type === "integer" || field.type === "number") {
    const limits = { min: field.minimum ?? field.exclusiveMinimum, max: field.maximum, step: field.type === "integer" ? 1 : "any" };
    return h("input", { ...properties, type: "number", ...limits, oninput: ({ target }) => set(target.value && Number(target.value)) });
  }
  if (field.choices) {
    const list = h("datalist", { id: `list-${++made}` });
    const onfocus = () => fill(list, context.choices(field.choices).map((each) => h("option", { value: each })));
    return h("div", null, h("input", { ...properties, list: list.id, autocomplete: "off", onfocus }), list);
  }
  // An input would drop the line breaks of a value that was written in YAML.
  const isLong = field.lines || String(value).includes("\n");
  const input = isLong ? h("textarea", { ...properties, rows: field.lines ?? 3 }) : h("input", properties);
  if (!field.template && field.lines > 8) input.className = "code";
  return field.template ? h("div", { className: "template" }, input, variablePicker(input, set, context)) : input;
}

function variablePicker(input, set, context) {
  const label = say("Insert a variable", "插入变量");
  const offer = () => fill(picker, h("option", { value: "" }, "{x}"), context.variables().map((each) => h("option", null, each)));
  const onchange = () => {
    input.setRangeText(`{{ ${picker.value} }}`, input.selectionStart, input.selectionEnd, "end");
    picker.value = "";
    input.focus();
    set(input.value);
  };
  // In a closed list, this key would insert the first variable unseen.
  const onkeydown = (event) => {
    if (event.key !== "ArrowDown" || !picker.showPicker) return;
    event.preventDefault();
    picker.showPicker();
  };
  const picker = h("select", { title: label, "aria-label": label, onchange, onkeydown, onfocus: offer });
  return offer();
}

function groupOf(field, value, set, context) {
  const isMapping = field.type === "object";
  const item = isMapping ? (Object.values(field.patternProperties ?? {})[0] ?? field.additionalProperties) : field.items;
  const schema = item.$ref && context.definitions[item.$ref.split("/").pop()];
  const given = value && typeof value === "object" ? value : [];
  const rows = isMapping ? Object.entries(given) : Object.values(given).map((each) => ["", schema && typeof each !== "object" ? {} : each]);
  const store = () => set(isMapping ? Object.fromEntries(rows.filter(([key]) => key)) : rows.map(([, each]) => each).filter(Boolean));
  const box = h("div", { className: "rows" });
  const editorOf = (row) => {
    if (schema) return h("div", { className: "card" }, formOf(schema, (row[1] ??= {}), context).usual);
    const setPart = (place) => (part) => ((row[place] = part), store());
    return [
      isMapping && controlOf({}, row[0], setPart(0), context, { placeholder: say("name", "名称"), className: "key" }),
      controlOf({ ...item, choices: field.choices }, row[1], setPart(1), context, { "aria-label": say("Value", "值") }),
    ];
  };
  const changed = (edit) => () => (edit(), store(), draw());
  const draw = () =>
    fill(box,
      rows.map((row, place) => h("div", { className: "item" }, editorOf(row), iconButton("x", say("Remove", "移除"), changed(() => rows.splice(place, 1))))),
      button(say("Add", "添加"), changed(() => rows.push(["", schema ? newItem(schema, rows.map(([, each]) => each.name)) : ""])), "add", "plus"));
  return draw();
}

// A member's name is one word, as others write it after an @.
function newItem({ properties, title }, names) {
  const stem = title === "Member" ? say("member", "成员") : say("branch ", "分支 ");
  let number = names.length + 1;
  while (names.includes(stem + number)) number++;
  return { ...(properties.name && { name: stem + number }), ...(properties.when && { when: [{}] }) };
}

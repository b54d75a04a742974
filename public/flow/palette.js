// The kinds of node. One is dragged onto the canvas, or pressed to go after the selected node.
import { fill, h, say } from "./page.js";
import { focusSettings } from "./keys.js";
import { badge, GROUPS } from "./nodes.js";

const DRAG_PIXELS = 5;

export function drawPalette(palette, kinds, canvas, area) {
  palette.ariaLabel = say("Add a node", "添加节点");
  const added = Object.keys(kinds).filter((name) => !GROUPS.some(([, names]) => names.includes(name)));
  const groups = added.length ? [...GROUPS, [say("Extensions", "扩展"), added]] : GROUPS;
  fill(palette, groups.map(([title, names]) => [h("h2", null, title), names.map((name) => entry(name, kinds[name], canvas, area))]));
}

function entry(name, { label, about }, canvas, area) {
  let began, ghost, wasDragged;
  const element = h("button", { type: "button", title: about }, badge(name), label);
  element.onpointerdown = (event) => {
    [began, wasDragged] = [event, false];
    element.setPointerCapture(event.pointerId);
  };
  element.onpointermove = ({ clientX: x, clientY: y }) => {
    if (!began || (!ghost && Math.hypot(x - began.clientX, y - began.clientY) < DRAG_PIXELS)) return;
    ghost ??= document.body.appendChild(h("div", { className: "ghost" }, badge(name), label));
    ghost.style.translate = `${x}px ${y}px`;
  };
  element.onpointerup = element.onpointercancel = ({ type, clientX: x, clientY: y }) => {
    wasDragged = Boolean(ghost);
    ghost?.remove();
    began = ghost = null;
    if (wasDragged && type === "pointerup" && area.contains(document.elementFromPoint(x, y))) canvas.add(name, { x, y });
  };
  // The keyboard's click has no pointer, and so no `detail`.
  element.onclick = (event) => {
    if (!wasDragged || !event.detail) canvas.add(name);
    if (!event.detail) focusSettings();
  };
  return element;
}

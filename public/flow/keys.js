// The editor by keyboard. Tab moves through the nodes, Enter goes to a node's settings, and Escape comes back.
import { byId } from "./page.js";

export const focusSettings = () => byId("settings").querySelector("input").focus();

export function listenToKeys(draft, canvas, closeBanner) {
  const area = byId("canvas");
  const nodeAt = ({ target }) => target.closest(".x6-node")?.querySelector(".node").dataset.node;
  const goBack = (isOnNode) => {
    if (!byId("banner").hidden) closeBanner();
    else if (isOnNode) canvas.select(null);
    else canvas.holderOf(canvas.selected?.node)?.focus();
  };

  addEventListener("keydown", (event) => {
    if (event.target.closest("dialog") || event.isComposing) return;
    const key = `${event.ctrlKey || event.metaKey ? "ctrl+" : ""}${event.shiftKey ? "shift+" : ""}${event.key?.toLowerCase()}`;
    const node = nodeAt(event);
    if (key === "escape") return goBack(node);
    if (event.target.closest("input, textarea, select")) return;
    const open = node && (() => (canvas.select({ node }), focusSettings()));
    const remove = () => (node && canvas.select({ node }), canvas.deleteSelected());
    const history = { "ctrl+z": draft.undo, "ctrl+shift+z": draft.redo, "ctrl+y": draft.redo };
    const action = { ...history, delete: remove, backspace: remove, enter: open, " ": open }[key];
    if (action) event.preventDefault();
    action?.();
  });
  area.addEventListener("focusin", (event) => event.target.matches(":focus-visible") && canvas.reveal(nodeAt(event)));
  // X6 keeps the focus from moving, and Delete would go on editing the last field.
  area.addEventListener("pointerdown", () => document.activeElement.blur());
}

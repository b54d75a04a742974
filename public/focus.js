// Keeps the keyboard's place. A browser drops the focus when its control is disabled during a reply, or is removed.
const PANEL = "[role=dialog], [role=menu], aside";

// Never a button, where a second Enter could approve or delete something.
const startOf = (card) => card.querySelector(".sx-fields:not(details *) :is(input, select, textarea)") ?? Object.assign(card, { tabIndex: -1 });

// Chainlit's dialogs do this themselves, but cannot see the focus inside a shadow root.
function stayInDialog(event) {
  const dialog = event.key === "Tab" && event.target.closest("[role=dialog]");
  if (!dialog) return;
  const controls = [...dialog.querySelectorAll(":is(textarea, input, button):enabled")];
  if (event.shiftKey) controls.reverse();
  if (event.target !== controls.at(-1) && event.target !== dialog) return;
  event.preventDefault();
  controls[0].focus();
}

// Returns what to call after the page has changed.
export function keepFocus(root) {
  let byKeyboard, last, opener, shown;
  const placeOf = (control) => ({ control, card: control.closest(".sx-card"), inPanel: Boolean(control.closest(PANEL)) });
  const remember = (control) => {
    last = placeOf(control);
    if (!last.inPanel) opener = last;
  };

  root.addEventListener("focusin", ({ target }) => remember(target));
  // On a phone, a field that is given the focus raises the keyboard.
  addEventListener("pointerdown", () => (byKeyboard = last = false), true);
  addEventListener("keydown", () => (byKeyboard = true), true);
  addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !event.defaultPrevented && !event.isComposing) root.querySelector("#side-view-title > button")?.click();
  });
  if (root !== document) root.addEventListener("keydown", stayInDialog);

  return () => {
    // A conversation is a link around a button, which Tab would stop at twice, and its menu is a bare <div>.
    for (const menu of root.querySelectorAll("#thread-options")) {
      Object.assign(menu, { tabIndex: 0, role: "button" });
      menu.closest("button").tabIndex = -1;
    }

    // The side panel comes last in the page, many presses of Tab away from the chip that opened it.
    const source = root.querySelector("#side-view-content .sx-source");
    if (source !== shown && byKeyboard) source?.focus({ preventScroll: true });
    shown = source;

    const focused = root.activeElement;
    if (!byKeyboard || !last || !document.hasFocus() || (focused && focused !== document.body && !focused.disabled)) return;
    const { control, card } = (last.inPanel && !last.control.isConnected && opener) || last;
    const heir = control.isConnected ? control : card?.isConnected && startOf(card);
    // One that is disabled refuses, and is asked again when the reply has ended.
    (heir || root.querySelector("#chat-input"))?.focus({ preventScroll: heir === control });
  };
}

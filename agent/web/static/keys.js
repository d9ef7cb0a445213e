// Working through the queue by keyboard, and choosing rows for a bulk review.
const PRICE = ".suggestion [name=price]";
const all = (selector) => [...document.querySelectorAll(selector)];
const current = () => document.activeElement.closest(".suggestion");

function move(step) {
  const rows = all(".suggestion");
  const next = rows[current() ? rows.indexOf(current()) + step : 0];
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: "nearest" });
}

const press = (selector) => () => current()?.querySelector(selector)?.click();

// By position on the keyboard, so that they also work while it is set to Thai.
const KEYS = {
  KeyJ: () => move(1),
  KeyK: () => move(-1),
  KeyA: press("[value=approve]"),
  KeyR: press("[value=reject]"),
  KeyX: press("[name=ids]"),
  KeyO: press("a.name"),
  KeyE: () => {
    const price = current()?.querySelector("[name=price]");
    price?.focus();
    price?.select();
  },
  Slash: () => document.querySelector("[type=search]")?.focus(),
};

function countSelected() {
  const button = document.querySelector("[data-selected]");
  if (!button) return;
  const selected = all("[name=ids]:checked").length;
  button.disabled = !selected;
  button.textContent = selected ? `Review ${selected} selected` : "Review selected";
  // It would approve an edited row at the suggested price.
  const edited = Boolean(document.querySelector(".edited"));
  Object.assign(document.querySelector("[name=everything]"), { disabled: edited, title: edited ? "First approve or undo the price that you edited" : "" });
}

export function afterDecision(row) {
  if (row === document.activeElement) move(1);
  countSelected();
  // The rows behind this page have moved up into it, so its Next link would skip them.
  const next = document.querySelector("[rel=next]");
  if (next) Object.assign(next, { href: location.href, textContent: "Show what is still waiting" });
}

document.addEventListener("keydown", (event) => {
  if (!document.querySelector("[data-queue]") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input:not([type=checkbox]), select, textarea")) {
    if (event.key === "Escape") current()?.focus();
    return;
  }
  const code = /^[a-z]$/.test(event.key) ? `Key${event.key.toUpperCase()}` : event.key === "/" ? "Slash" : event.code;
  // A key held down moves, but never decides.
  if (!KEYS[code] || (event.repeat && code !== "KeyJ" && code !== "KeyK")) return;
  event.preventDefault();
  KEYS[code]();
});

// By the second half of a double click, the list may have scrolled another row's button under the pointer.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches(".verdict button")) event.preventDefault();
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-select-all]")) for (const box of all("[name=ids]")) box.checked = target.checked && !box.disabled;
  countSelected();
});

// The figures beside a price are for the suggested one, so an edit takes them away.
function showEdit(target) {
  const row = target.closest(".suggestion");
  const edited = target.value !== target.defaultValue;
  const change = target.valueAsNumber / target.dataset.current - 1;
  const percent = { style: "percent", signDisplay: "exceptZero", minimumFractionDigits: 1 };
  row.querySelector(".change").textContent = Number.isNaN(change) ? "" : change.toLocaleString("en", percent);
  row.classList.toggle("edited", edited);
  // A bulk approval takes the suggested prices, so an edited row is approved by itself.
  const box = row.querySelector("[name=ids]");
  if (box) Object.assign(box, { disabled: edited, checked: box.checked && !edited });
  countSelected();
}

document.addEventListener("input", ({ target }) => target.matches(PRICE) && showEdit(target));

// A price may have been typed before this script came.
for (const price of all(PRICE)) if (price.value !== price.defaultValue) showEdit(price);
countSelected();

// Sends forms without leaving the page, so that an error keeps what was typed and a second click sends nothing.
//   data-into="ID"    the answer replaces that element
//   data-confirm      ask first
//   data-whole-page   leave the form to the browser
//   data-outdates     typing here removes the element that this selects
//   data-watch="ID"   fetch that element again (from data-from, or this page) for as long as this is there
import { afterDecision } from "./keys.js";

const OFFLINE = "pricepilot is not answering. Check that it is running, and try again.";
const FIRST_WAIT = 250;
const LONGEST_WAIT = 15000;
const DOWNLOAD_WAIT = 700;
const watched = new Set();
const sleep = (time) => new Promise((resolve) => setTimeout(resolve, time));

async function ask(address, options = {}) {
  const answer = await fetch(address, { ...options, headers: { "X-In-Place": "1" } }).catch(() => {
    throw new Error(OFFLINE);
  });
  if (answer.ok) return answer;
  const { detail } = await answer.json().catch(() => ({}));
  throw new Error(detail ?? `That didn't work (${answer.status} ${answer.statusText}).`);
}

function replace(id, html) {
  const old = document.getElementById(id);
  const fresh = new DOMParser().parseFromString(html, "text/html").getElementById(id);
  if (!old || !fresh) return;
  const hadFocus = old.contains(document.activeElement);
  old.replaceWith(fresh);
  if (hadFocus) fresh.focus({ preventScroll: true });
  watchAll();
  return fresh;
}

// The server names a field by its key, and may quote a percentage as a share. The form shows its label and value.
function inWordsOf(form, message) {
  const label = (key) => form.elements.namedItem(key)?.labels?.[0]?.querySelector("span")?.textContent;
  return message
    .replace(/^shops\.\S+\.(?:limits: |(?=\w+: ))/, "")
    .replace(/(^\w+(?=: )|\b[a-z]+_\w+)(?: \([\d.]+\))?/g, (text, key) => label(key) ?? text);
}

function say(form, message) {
  form.querySelector(".error")?.remove();
  if (!message) return;
  const note = Object.assign(document.createElement("p"), { className: "note bad error", textContent: message });
  note.setAttribute("role", "alert");
  form.append(note);
  note.scrollIntoView({ block: "nearest" });
}

async function save(answer) {
  const [, download] = answer.headers.get("Content-Disposition").match(/filename="(.*)"/);
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(await answer.blob()), download }).click();
  await sleep(DOWNLOAD_WAIT); // lets the download start
  location.reload();
}

async function send(form, address, data, into) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  say(form, "");
  try {
    const answer = await (form.method === "post"
      ? ask(address, { method: "POST", body: form.enctype.startsWith("multipart") ? data : new URLSearchParams(data) })
      : ask(`${address}?${new URLSearchParams(data)}`));
    if (answer.headers.has("Location")) return location.assign(answer.headers.get("Location"));
    if (answer.headers.has("Content-Disposition")) await save(answer);
    else arrived(replace(into, await answer.text()));
  } catch (error) {
    say(form, inWordsOf(form, error.message));
  }
  form.ariaBusy = null;
}

function arrived(element) {
  if (element.matches(".suggestion")) afterDecision(element);
  else if (element.matches("#secret")) element.querySelector("input").select();
  else if (element.matches(".cost") && element === document.activeElement && !element.querySelector(".note")) {
    element.nextElementSibling?.querySelector("[name=cost]").focus();
  }
}

function isInUse(element) {
  const typed = [...element.querySelectorAll("input, textarea")].some((field) => field.value !== field.defaultValue && field.type !== "checkbox");
  return typed || element.querySelector("[aria-busy], :is(input, select, textarea):focus, input:checked");
}

async function watch(id) {
  watched.add(id);
  const marker = () => document.querySelector(`[data-watch="${id}"]`);
  for (let wait = FIRST_WAIT; marker(); wait = Math.min(wait * 1.3, LONGEST_WAIT)) {
    await sleep(wait);
    if (document.hidden || !marker()) continue;
    const html = await ask(marker().dataset.from ?? location.href).then((answer) => answer.text(), () => "");
    if (marker() && !isInUse(document.getElementById(id))) replace(id, html);
  }
  watched.delete(id);
}

function watchAll() {
  for (const { dataset } of document.querySelectorAll("[data-watch]")) if (!watched.has(dataset.watch)) watch(dataset.watch);
}

function preview(input) {
  const bytes = [...input.files].reduce((sum, file) => sum + file.size, 0);
  const most = Number(input.dataset.mostBytes);
  document.getElementById("read").replaceChildren();
  if (bytes > most) say(input.form, `That is over ${most / 1e6} MB. Choose fewer files at a time, or zip them.`);
  else if (input.files.length) send(input.form, input.dataset.preview, new FormData(input.form), "read");
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if ("wholePage" in form.dataset || (form.method === "get" && !form.dataset.into)) return;
  event.preventDefault();
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  send(form, form.getAttribute("action") ?? location.pathname, new FormData(form, event.submitter), form.dataset.into);
});

// An empty filter is no filter, and stays out of the address.
document.addEventListener("formdata", ({ target, formData }) => {
  if (target.method !== "get" || !target.matches(".filters")) return;
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submit-on-change] select")) target.form.requestSubmit();
  if (target.matches("[data-preview]")) preview(target);
});

document.addEventListener("input", ({ target }) => {
  if (target.dataset.outdates) document.querySelector(target.dataset.outdates)?.remove();
  const row = target.closest(".cost");
  row?.classList.add("changed");
  if (row) row.querySelector("button").textContent = "Save";
});

document.addEventListener("dragover", (event) => event.target.closest?.(".drop") && event.preventDefault());
document.addEventListener("drop", (event) => {
  const input = event.target.closest?.(".drop")?.querySelector("input");
  if (!input) return;
  event.preventDefault();
  input.files = event.dataTransfer.files;
  preview(input);
});

// A page that the Back button brings out of the browser's memory still has its form marked busy.
addEventListener("pageshow", (event) => event.persisted && location.reload());
for (const tab of document.querySelectorAll(".tabs [aria-current]")) {
  tab.parentElement.scrollLeft = tab.offsetLeft - tab.parentElement.clientWidth / 2;
}
// On a slow line, files may have been chosen before this script came.
for (const input of document.querySelectorAll("[data-preview]")) preview(input);
watchAll();

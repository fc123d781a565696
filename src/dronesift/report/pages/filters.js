// The address is the only record of the filters. The controls and the list are both drawn from it,
// so they cannot disagree, whatever the browser restores after Back.
// Users' text reaches the page through `append` and `fillText` alone, which never read markup.
const byId = (id) => document.getElementById(id);
let data = JSON.parse(byId("data").textContent);
let verdicts = new Map(Object.entries(data.verdicts)); // by event id: a label and a note
const defaults = {
  score: "0", camera: "", file: "", from: "", to: "", verdict: "", order: "time", grouped: "", group: "", open: "",
};
const UNJUDGED = "(none)", JUDGED = "(any)";
let filters;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const verdictOf = (event) => verdicts.get(event.id)?.[0] ?? "";
const isAlarm = (label) => label === data.target || label === data.unknown;
const fileOf = (event) => data.files[event.files[0]];
const startOf = (event) => fileOf(event).at + event.start;
const allEvents = () => data.events.filter((event) => event.number || verdictOf(event));
const allLabels = () => [...new Set([data.target, data.unknown, ...allEvents().map((e) => e.label).sort()])];

function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const known = [...address].filter(([key]) => key in defaults);
  filters = { ...defaults, ...Object.fromEntries(known), hide: address.getAll("hide") };
  for (const key of ["score", "from", "to"]) if (!Number.isFinite(+filters[key])) filters[key] = defaults[key];
  if (!["queue", "time", "score"].includes(filters.order)) filters.order = defaults.order;
}

function setFilters(changes, how = "pushState") {
  const { hide, ...rest } = { ...filters, ...changes };
  const pairs = Object.entries(rest).filter(([key, value]) => String(value) !== defaults[key]);
  const hash = `#${new URLSearchParams([...hide.map((label) => ["hide", label]), ...pairs])}`;
  if (hash !== (location.hash || "#")) history[how](null, "", hash);
  follow();
}

// All but the filters on class and time, since the counts and the timeline show what those leave out.
function passes(event) {
  const verdict = verdictOf(event), wanted = filters.verdict, name = filters.file.toLowerCase();
  return event.score >= +filters.score
    && (!filters.camera || fileOf(event).camera === filters.camera)
    && (!name || event.files.some((n) => data.files[n].name.toLowerCase().includes(name)))
    && (!wanted || wanted === verdict || wanted === (verdict ? JUDGED : UNJUDGED));
}

function inTime(event) {
  return (filters.from === "" || startOf(event) + event.length >= +filters.from)
    && (filters.to === "" || startOf(event) <= +filters.to);
}

function timeText(seconds) {
  if (data.byClock) return new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ");
  return clock(seconds);
}

function clock(seconds) {
  const tenths = Math.round(seconds * 10), two = (n) => String(Math.floor(n)).padStart(2, "0");
  return `${Math.floor(tenths / 36000)}:${two(tenths / 600 % 60)}:${two(tenths / 10 % 60)}.${tenths % 10}`;
}

function fillSelect(id, pairs) {
  const asked = pairs.some(([value]) => value === filters[id]) ? [] : [[filters[id], filters[id]]];
  byId(id).replaceChildren(...[...pairs, ...asked].map(([value, text]) => element("option", { value }, text)));
}

function showControls(counted) {
  const counts = Map.groupBy(counted, (event) => event.label), focused = document.activeElement.name;
  byId("classes").replaceChildren(...allLabels().map((label) => element("label", {},
    element("input", { type: "checkbox", name: label, checked: !filters.hide.includes(label) }),
    ` ${label} (${counts.get(label)?.length ?? 0})`)));
  [...byId("classes").elements].find((box) => box.name === focused)?.focus();
  const same = (names) => names.map((name) => [name, name]);
  fillSelect("camera", [["", "all"], ...same([...new Set(data.files.map((f) => f.camera))].filter(Boolean).sort())]);
  fillSelect("verdict", [["", "all"], [UNJUDGED, "not yet judged"], [JUDGED, "judged"],
    ...same([...data.classes, data.unknown, data.nothing])]);
  for (const id of ["score", "camera", "file", "verdict", "order"]) byId(id).value = filters[id];
  for (const input of ["from", "to"].map(byId).filter((input) => input !== document.activeElement)) {
    input.type = data.byClock ? "datetime-local" : "number";
    if (filters[input.id] === "") input.value = "";
    else input.valueAsNumber = filters[input.id] * (data.byClock ? 1000 : 1);
  }
  byId("grouped").checked = Boolean(filters.grouped);
  document.querySelector("output").value = (+filters.score).toFixed(2);
  byId("clear").hidden = !filters.hide.length
    && ["score", "camera", "file", "from", "to", "verdict", "group"].every((key) => filters[key] === defaults[key]);
}

let adjusting = null; // a control that is being dragged or typed in makes one step of the history
byId("filters").onsubmit = () => false;
byId("filters").addEventListener("focusout", () => { adjusting = null; });
byId("filters").oninput = ({ target }) => {
  const how = adjusting === target ? "replaceState" : "pushState";
  adjusting = target.matches("input:not([type=checkbox])") ? target : null;
  if (target.name) {
    const hide = [...byId("classes").elements].filter((box) => !box.checked).map((box) => box.name);
    setFilters({ hide });
  } else if (target.id === "grouped") {
    setFilters({ grouped: target.checked ? "1" : "" });
  } else if (["from", "to"].includes(target.id)) {
    setFilters({ [target.id]: target.value && target.valueAsNumber / (data.byClock ? 1000 : 1) }, how);
  } else {
    setFilters({ [target.id]: target.value }, how);
  }
};
byId("clear").onclick = () => setFilters({ ...defaults, hide: [], order: filters.order, grouped: filters.grouped });

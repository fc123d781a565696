// Verdicts. Each is sent with the label that this tab saw, so that it cannot undo another tab's.
const POLL_MS = 2000, RECOUNT_MS = 200;
Object.assign(defaults, { order: "queue", grouped: "1" });
const undoing = [];
let sending = Promise.resolve(), unsent = 0, counting = 0, revision = data.revision;

function say(text, isFault = false) {
  Object.assign(byId("said"), { textContent: text, className: isFault ? "fault" : "" });
}

async function ask(path, method = "GET", body = undefined) {
  const request = { method, headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(path, request).catch(() => {
    throw new Error("dronesift review does not answer. Start it again.");
  });
  const answer = await reply.json().catch(() => ({}));
  if (!reply.ok) throw new Error(typeof answer.detail === "string" ? answer.detail : reply.statusText);
  return answer;
}

function redraw(ids) {
  list.groups.slice(0, list.shown).forEach((group, position) => {
    if (!group.some((event) => ids.has(event.id))) return;
    const old = byId("events").children[position], focused = old === document.activeElement;
    old.replaceWith(card(group, position));
    if (focused) byId("events").children[position].focus();
  });
  if (ids.has(filters.open)) byId("caption").replaceChildren(...caption(openEvent()));
  clearTimeout(counting); // it goes through every event, so it waits for a pause in the keys
  counting = setTimeout(showCounts, RECOUNT_MS);
}

// It shows at once, and is taken back if it could not be saved. Returns what was there before.
function change(wanted, done) {
  const before = new Map([...wanted.keys()].map((id) => [id, verdicts.get(id) ?? ["", ""]]));
  const changes = [...wanted].map(([id, [label, note]]) => ({ id, label, note, was: before.get(id)[0] }));
  const apply = (these) => {
    for (const [id, verdict] of these) verdicts.set(id, verdict);
    redraw(these);
  };
  apply(wanted);
  unsent += 1;
  sending = sending.then(() => ask("api/verdicts", "POST", changes)).then(() => say(done), (fault) => {
    say(`Not saved: ${fault.message}`, true);
    apply(before);
    undoing.length = 0;
    revision.verdicts = "";
  }).finally(() => { unsent -= 1; });
  return before;
}

// In the large view, a verdict is for the event that is shown, and not for its look-alikes.
const judgeable = () => (filters.open ? [openEvent()].filter(Boolean) : selectedGroup());

function judge(label) {
  const events = judgeable(), noteOf = (event) => verdicts.get(event.id)?.[1] ?? "";
  if (!events.length) return;
  const { top, bottom } = byId("events").children[list.selected]?.getBoundingClientRect() ?? {};
  if (!filters.open && (bottom < 0 || top > byId("judging").getBoundingClientRect().top)) {
    byId("events").children[list.selected].scrollIntoView(); // nothing is judged unseen
    return say("This is the one that a verdict is for.");
  }
  const done = `Saved ${events.length > 1 ? `${events.length} events ` : ""}as ${label}.`;
  undoing.push([list.selected, change(new Map(events.map((e) => [e.id, [label, noteOf(e)]])), done)]);
  const next = filters.open && selectedGroup().find((event) => !verdictOf(event));
  if (next) setFilters({ open: next.id }, "replaceState");
  else step(1);
}

function undo() {
  if (!undoing.length) return say("Nothing to undo.");
  const [position, before] = undoing.pop();
  change(before, "Undone.");
  step(position - list.selected);
}

async function hearNews() {
  const lastSent = sending;
  await lastSent;
  const news = await ask(`api/news?${new URLSearchParams(revision)}`);
  if (sending !== lastSent) return; // it may be older than this tab's own verdicts
  revision = news.revision;
  if (news.verdicts) {
    const fresh = new Map(Object.entries(news.verdicts)), text = (all, id) => (all.get(id) ?? ["", ""]).join();
    const changed = [...verdicts.keys(), ...fresh.keys()].filter((id) => text(verdicts, id) !== text(fresh, id));
    verdicts = fresh;
    if (changed.length) redraw(new Set(changed));
  }
  if (news.header) document.querySelector("header").replaceWith(
    new DOMParser().parseFromString(news.header, "text/html").querySelector("header"));
  if (news.data) {
    // What is selected stays so: the next key must never land on an event that has just come.
    const selected = selectedGroup().map((event) => event.id), known = new Set(data.events.map((event) => event.id));
    data = news.data;
    for (const event of data.events) if (!known.has(event.id)) event.group = event.id;
    showList();
    while (list.shown <= positionOf(selected[0])) showMore();
    select(selected.length ? positionOf(selected[0]) : 0);
  }
}

const refresh = () => hearNews().catch((fault) => say(fault.message, true));

(function addButtons() {
  const taken = new Set("jktz");
  for (const label of new Set([data.target, data.nothing, data.unknown, ...data.classes])) {
    const key = [...label.toLowerCase().match(/[a-z]/) ?? [], ..."1234567890"].find((k) => !taken.has(k));
    taken.add(key);
    if (key) keys[key] = (press) => press.repeat || judge(label); // a held key would dismiss events unseen
    byId("labels").append(element("button", { onclick: () => judge(label), style: `border-color: ${colour(label)}` },
      key ? element("kbd", {}, key) : "", ` ${label}`));
  }
})();
Object.assign(keys, { z: undo, t: () => byId("note").focus() });
byId("undo").onclick = undo;

let noting = [];
Object.assign(byId("note"), {
  onfocus() { noting = judgeable(); },
  onchange() {
    const noted = new Map(noting.map((event) => [event.id, [verdictOf(event), this.value.trim()]]));
    if (noted.size) undoing.push([list.selected, change(noted, "Saved the note.")]);
  },
  onkeydown({ key }) { if (key === "Enter") this.blur(); },
});

function showJudging() {
  const events = judgeable();
  if (document.activeElement !== byId("note")) byId("note").value = verdicts.get(events[0]?.id)?.[1] ?? "";
  for (const button of byId("labels").children) button.disabled = !events.length;
}
listeners.select.push(showJudging);
listeners.open.push(() => {
  const home = filters.open ? byId("viewer") : document.body; // a dialog makes all else inert
  if (byId("judging").parentElement !== home) home.append(byId("judging"));
  showJudging();
});
addEventListener("beforeunload", (leaving) => unsent && leaving.preventDefault());
(function poll() { setTimeout(() => (document.hidden ? poll() : refresh().then(poll)), POLL_MS); })();

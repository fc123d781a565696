const PAGE = 60; // cards at a time, so that thousands of events open at once
const SHOWN_ALIKE = 5;
const CELLS = 16, CELL_MS = 100; // of a loop
const list = { groups: [], shown: 0, selected: -1, of: null }; // each card is a group, often of one
const listeners = { select: [], open: [] };

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// A ring marks where it starts.
function pathOf({ path, label }, width) {
  return [shape("polyline", { points: path.join(" "), stroke: colour(label) }),
    shape("circle", { cx: path[0], cy: path[1], r: width / 60, stroke: "#fff" })];
}

const picture = (name, alt) => element("img", { src: `pictures/${encodeURIComponent(name)}.jpg`, loading: "lazy", alt });
const loopOf = (event) => element("div", { className: "loop" }, event.take && picture(`${event.take}-loop`, "A zoomed loop"));

function views(event) {
  const [width, height] = fileOf(event).size;
  return element("div", { className: "views" }, loopOf(event),
    element("div", { className: "scene" }, event.take && picture(event.take, "The whole scene"),
      shape("svg", { viewBox: `0 0 ${width} ${height}` }, ...pathOf(event, width))));
}

function caption(event) {
  const file = fileOf(event), [label, note] = verdicts.get(event.id) ?? [];
  const named = (name, tag) => element(tag, { style: `color: ${colour(name)}` }, name);
  const when = [file.camera, data.byClock && timeText(startOf(event))].filter(Boolean).join(", ");
  const onward = event.files.length > 1 ? `, into ${data.files[event.files.at(-1)].name}` : "";
  return [
    named(event.label, "b"),
    event.number ? ` ${event.score.toFixed(2)} · ${event.length.toFixed(1)} s · event ${event.number} ` : " · not raised by the latest scan ",
    event.video && element("a", { href: event.video.split("/").map(encodeURIComponent).join("/") }, "play"),
    label ? element("div", { className: "verdict" }, "Judged ", named(label, "strong")) : "",
    note ? element("div", {}, element("i", {}, note)) : "",
    element("div", {}, element("small", {}, `${when && `${when} · `}${file.name} at ${clock(event.start)}${onward}`)),
  ];
}

function card(group, position) {
  const [event, ...others] = group, expand = () => setFilters({ group: event.id });
  const figure = element("figure", { className: group.every(verdictOf) ? "judged" : "", tabIndex: 0 }, views(event),
    element("figcaption", {}, ...caption(event), others.length ? element("div", { className: "others" },
      ...others.slice(0, SHOWN_ALIKE).map(loopOf), element("button", { onclick: expand }, `${group.length} alike`)) : ""));
  figure.ariaCurrent = position === list.selected;
  figure.onfocus = () => select(position);
  figure.onclick = ({ target }) => target.closest(".views") && setFilters({ open: event.id });
  return figure;
}

// An alarm is doubtful when a drone is unlikely; any other event, when one is likely.
function queueOrder(a, b) {
  return Boolean(verdictOf(a)) - Boolean(verdictOf(b)) || isAlarm(b.label) - isAlarm(a.label)
    || (isAlarm(a.label) ? a.chance - b.chance : b.chance - a.chance);
}

function showCounts() {
  const events = allEvents(), passing = events.filter(passes), listed = list.groups.flat();
  const files = new Set(listed.flatMap((event) => event.files)).size, judged = listed.filter(verdictOf).length;
  showControls(passing.filter(inTime));
  showTimeline(passing.filter((event) => !filters.hide.includes(event.label)));
  byId("count").textContent = `${listed.length} of ${events.length} events, in ${files} of ${data.files.length} files.`
    + (judged ? ` ${judged} judged.` : "");
}

function showList() {
  const order = { queue: queueOrder, time: (a, b) => startOf(a) - startOf(b), score: (a, b) => b.score - a.score };
  const within = data.events.find((event) => event.id === filters.group), was = selectedGroup()[0]?.id;
  const events = allEvents().filter((event) => passes(event) && inTime(event) && !filters.hide.includes(event.label)
    && (!within || event.group === within.group)).sort(order[filters.order]);
  // Events with different verdicts never share a card, so one key cannot overwrite a verdict unseen.
  const key = (event) => (filters.grouped && !within ? `${event.group} ${verdictOf(event)}` : event.id);
  Object.assign(list, { groups: [...Map.groupBy(events, key).values()], shown: 0, selected: -1 });
  byId("events").replaceChildren();
  showMore();
  showCounts();
  select(Math.max(positionOf(was) < PAGE ? positionOf(was) : 0, 0));
}

const positionOf = (id) => list.groups.findIndex((group) => group.some((event) => event.id === id));
const selectedGroup = () => list.groups[list.selected] ?? [];

function showMore() {
  const first = list.shown;
  byId("events").append(...list.groups.slice(first, first + PAGE).map((group, n) => card(group, first + n)));
  list.shown = Math.min(first + PAGE, list.groups.length);
  byId("more").hidden = list.shown === list.groups.length;
}

function select(position) {
  const cards = byId("events").children;
  if (cards[list.selected]) cards[list.selected].ariaCurrent = false;
  list.selected = position;
  if (cards[position]) cards[position].ariaCurrent = true;
  for (const listener of listeners.select) listener();
}

function step(by) {
  const position = Math.min(Math.max(list.selected + by, 0), list.groups.length - 1);
  if (position === list.shown) showMore();
  select(position);
  if (filters.open && position >= 0) setFilters({ open: selectedGroup()[0].id }, "replaceState");
  else byId("events").children[position]?.focus();
}

const openEvent = () => data.events.find((event) => event.id === filters.open);

function showViewer() {
  const event = openEvent();
  if (event && positionOf(event.id) >= 0) select(positionOf(event.id));
  byId("caption").replaceChildren(...event ? caption(event) : []);
  byId("large").replaceChildren(...event ? [views(event)] : []);
  if (!filters.open) byId("viewer").close();
  else if (!byId("viewer").open) byId("viewer").showModal();
  for (const listener of listeners.open) listener(event);
}

// Opening an event leaves the list as it is, so that judged cards do not jump away.
function follow() {
  readAddress();
  const { open, ...rest } = filters;
  if (list.of !== JSON.stringify(rest)) showList();
  else if (!open) showCounts(); // the browser may have restored the controls
  list.of = JSON.stringify(rest);
  showViewer();
}

const keys = {
  j: () => step(1), ArrowRight: () => step(1), k: () => step(-1), ArrowLeft: () => step(-1),
  Enter: () => selectedGroup().length && setFilters({ open: selectedGroup()[0].id }),
};

function start() {
  byId("names").append(...data.files.slice(0, 1000).map((file) => element("option", { value: file.name })));
  byId("narrow").open = innerWidth > 600;
  byId("more").onclick = showMore;
  byId("close").onclick = () => byId("viewer").close();
  byId("viewer").onclose = () => filters.open && !byId("viewer").open && setFilters({ open: "" });
  onkeydown = (press) => {
    const own = "input:not([type=checkbox], [type=range]), select"
      + (press.key.length > 1 ? ", input" : "") + (press.key === "Enter" ? ", button, a, summary" : "");
    if (press.ctrlKey || press.metaKey || press.altKey || press.target.matches(own)) return;
    if (Object.hasOwn(keys, press.key)) {
      press.preventDefault();
      keys[press.key](press);
    }
  };
  let cell = 0;
  setInterval(() => {
    cell = (cell + 1) % CELLS;
    byId(filters.open ? "large" : "events").style.setProperty("--cell", `${100 * cell / (CELLS - 1)}%`);
  }, CELL_MS);
  onpopstate = follow;
  onpageshow = ({ persisted }) => persisted && follow();
  follow();
}

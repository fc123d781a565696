// Users' text reaches the page through `append` and `fillText` alone, which never read markup.
const PAGE = 60; // cards at a time, so that thousands of events open at once
const LANE = 22, GUTTER = 90;
const COLOURS = ["#2e7cd6", "#12936a", "#b7791f", "#7a5af8", "#0e9cb0", "#777"];

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const counts = new Map([[data.target, 0], [data.unknown, 0]]);
for (const event of data.events) counts.set(event.label, (counts.get(event.label) ?? 0) + 1);
const labels = [...counts.keys()];
const unticked = new Set();
let chosen = [], from = 0, shown = 0;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function colour(label) {
  const place = labels.indexOf(label); // the two kinds of alarm come first
  return ["#e0249a", "#e8590c"][place] ?? COLOURS[(place - 2) % COLOURS.length];
}

function clock(seconds) {
  const tenths = Math.round(seconds * 10), two = (n) => String(Math.floor(n)).padStart(2, "0");
  return `${Math.floor(tenths / 36000)}:${two(tenths / 600 % 60)}:${two(tenths / 10 % 60)}.${tenths % 10}`;
}

function card(event) {
  const elsewhere = event.end_file === event.file ? "" : ` of ${event.end_file}`;
  return element("figure", {},
    element("img", { src: event.picture, loading: "lazy", alt: "The object, and its path" }),
    element("figcaption", {},
      element("b", { style: `color: ${colour(event.label)}` }, event.label),
      ` ${event.score.toFixed(2)} · ${event.duration_s.toFixed(1)} s · event ${event.event} `,
      event.video ? element("a", { href: event.video }, "play") : "",
      element("br"),
      element("small", {}, `${event.file}, ${clock(event.start_s)} to ${clock(event.end_s)}${elsewhere}`)));
}

function drawTimeline() {
  const canvas = byId("timeline"), width = canvas.clientWidth, bottom = labels.length * LANE;
  canvas.width = width * devicePixelRatio;
  canvas.height = (bottom + 2 * LANE) * devicePixelRatio;
  const pen = canvas.getContext("2d"), ink = getComputedStyle(canvas).color;
  const x = (seconds) => GUTTER + seconds / data.length_s * (width - GUTTER);
  const bar = (fill, start, end, top, height) => {
    pen.fillStyle = fill;
    pen.fillRect(x(start), top, Math.max(x(end) - x(start), 2), height);
  };
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "13px system-ui, sans-serif";
  labels.forEach((label, lane) => {
    bar("#8882", 0, data.length_s, lane * LANE + 2, LANE - 4);
    pen.fillStyle = ink;
    pen.fillText(label, 0, lane * LANE + 16, GUTTER - 8);
  });
  const fileBars = data.files.map(([, start, whole], n) =>
    [whole ? (n % 2 ? "#aaa" : "#ccc") : "#d92d20", start, data.files[n + 1]?.[1] ?? data.length_s, whole]);
  for (const [fill, start, end] of fileBars.sort((a, b) => b[3] - a[3])) bar(fill, start, end, bottom + 6, 10);
  for (const event of chosen) {
    const top = labels.indexOf(event.label) * LANE + 2;
    bar(colour(event.label), event.at_s, event.at_s + event.duration_s, top, LANE - 4);
  }
  if (from) bar(ink, from, from, 0, bottom + LANE);
  pen.fillStyle = ink;
  pen.fillText("files", 0, bottom + 16);
  for (const [share, align] of [[0, "left"], [0.5, "center"], [1, "right"]]) {
    pen.textAlign = align;
    pen.fillText(clock(share * data.length_s), x(share * data.length_s), bottom + LANE + 12);
  }
}

function showMore() {
  const listed = chosen.filter((event) => event.at_s + event.duration_s >= from);
  byId("events").append(...listed.slice(shown, shown + PAGE).map(card));
  shown = Math.min(shown + PAGE, listed.length);
  byId("more").hidden = shown === listed.length;
  byId("count").textContent = `Showing ${shown} of ${data.events.length} events.`;
}

function update() {
  const least = byId("score").valueAsNumber;
  document.querySelector("output").value = least.toFixed(2);
  chosen = data.events.filter((event) => event.score >= least && !unticked.has(event.label));
  if (byId("order").value === "score") chosen.sort((a, b) => b.score - a.score);
  shown = 0;
  byId("events").replaceChildren();
  showMore();
  drawTimeline();
}

function secondsAt(pointer) {
  return Math.max(pointer.offsetX - GUTTER, 0) / (pointer.target.clientWidth - GUTTER) * data.length_s;
}

byId("filters").prepend(...labels.map((label) => {
  const oninput = () => unticked.delete(label) || unticked.add(label);
  const box = element("input", { type: "checkbox", checked: true, oninput });
  return element("label", {}, box, ` ${label} (${counts.get(label)})`);
}));
byId("filters").oninput = update;
byId("more").onclick = showMore;
byId("timeline").onclick = (pointer) => { from = secondsAt(pointer); update(); };
byId("timeline").onmousemove = (pointer) => {
  pointer.target.title = data.files.findLast(([, start]) => start <= secondsAt(pointer))?.[0] ?? "";
};
window.onresize = drawTimeline;
update();

const LANE = 22, GUTTER = 76, DRAG_PX = 5;
const COLOURS = {
  drone: "#e0249a", unknown: "#e8590c", bird: "#2e7cd6", airplane: "#12936a", helicopter: "#7a5af8", nothing: "#888",
};
const timeline = { marks: [], labels: [], first: 0, span: 1, pressed: null };

// A name has one colour in every report.
function colour(label) {
  const hue = 40 + [...label].reduce((sum, letter) => (31 * sum + letter.codePointAt(0)) % 240, 0);
  return Object.hasOwn(COLOURS, label) ? COLOURS[label] : `hsl(${hue} 60% 42%)`;
}

const xOf = (seconds) => GUTTER + (seconds - timeline.first) / timeline.span * (byId("timeline").clientWidth - GUTTER);
const secondsAt = (x) => timeline.first + (x - GUTTER) / (byId("timeline").clientWidth - GUTTER) * timeline.span;

function showTimeline(marks) {
  const files = [...data.files, ...data.gaps];
  timeline.first = files.reduce((least, file) => Math.min(least, file.at), files[0]?.at ?? 0);
  timeline.span = files.reduce((most, file) => Math.max(most, file.at + (file.length || 1) - timeline.first), 1e-3);
  Object.assign(timeline, { marks, labels: allLabels() });
  drawTimeline();
}

function drawTimeline([from, to] = [filters.from, filters.to]) {
  const canvas = byId("timeline"), width = canvas.clientWidth, bottom = timeline.labels.length * LANE;
  canvas.width = width * devicePixelRatio;
  canvas.height = (bottom + 2 * LANE) * devicePixelRatio;
  const pen = canvas.getContext("2d"), ink = getComputedStyle(canvas).color, { first, span } = timeline;
  const scale = (width - GUTTER) / span;
  const bar = (fill, start, length, top, height) => {
    pen.fillStyle = fill;
    pen.fillRect(Math.min(GUTTER + (start - first) * scale, width - 2), top, Math.max(length * scale, 2), height);
  };
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "13px system-ui, sans-serif";
  timeline.labels.forEach((_, lane) => bar("#8882", first, span, lane * LANE + 2, LANE - 4));
  data.files.forEach((file, n) => file.complete && bar(n % 2 ? "#aaa" : "#ccc", file.at, file.length, bottom + 4, 14));
  for (const lost of [...data.files.filter((file) => !file.complete), ...data.gaps]) {
    bar("#d92d20", lost.at, lost.length || 1, bottom + 4, 14);
  }
  for (const event of timeline.marks) {
    bar(colour(event.label), startOf(event), event.length, timeline.labels.indexOf(event.label) * LANE + 2, LANE - 4);
  }
  if (from !== "" || to !== "") {
    const start = Math.max(from === "" ? first : +from, first), end = to === "" ? first + span : +to;
    bar("#3b82f655", start, end - start, 0, bottom + LANE);
  }
  pen.fillStyle = ink;
  [...timeline.labels, "footage"].forEach((label, lane) => pen.fillText(label, 0, lane * LANE + 16, GUTTER - 8));
  for (const [share, align] of [[0, "left"], [1, "right"], ...width > 700 ? [[0.5, "center"]] : []]) {
    pen.textAlign = align;
    pen.fillText(timeText(first + share * span), xOf(first + share * span), bottom + LANE + 14, (width - GUTTER) / 2.1);
  }
}

function underPointer({ offsetX, offsetY }) {
  const seconds = secondsAt(offsetX), slack = secondsAt(offsetX + DRAG_PX) - seconds;
  const nearest = (items, startOf) => {
    const away = (item) => Math.max(startOf(item) - seconds, seconds - startOf(item) - item.length, 0);
    return items.filter((item) => away(item) <= slack).sort((a, b) => away(a) - away(b))[0];
  };
  const label = timeline.labels[Math.floor(offsetY / LANE)];
  if (label === undefined) return { file: nearest(data.files, (file) => file.at) };
  return { event: nearest(timeline.marks.filter((event) => event.label === label), startOf) };
}

function dragged({ offsetX }) {
  if (timeline.pressed === null || Math.abs(offsetX - timeline.pressed) < DRAG_PX) return null;
  return [timeline.pressed, offsetX].map((x) => Math.round(secondsAt(x) * 10) / 10).sort((a, b) => a - b);
}

Object.assign(byId("timeline"), {
  onpointerdown(pointer) {
    timeline.pressed = pointer.offsetX;
    this.setPointerCapture(pointer.pointerId);
  },
  onpointermove(pointer) {
    if (dragged(pointer)) drawTimeline(dragged(pointer));
    else this.title = underPointer(pointer).file?.name ?? "";
  },
  onpointercancel() {
    timeline.pressed = null;
    drawTimeline();
  },
  onpointerup(pointer) {
    const range = dragged(pointer), { event, file } = underPointer(pointer);
    timeline.pressed = null;
    if (range) setFilters({ from: range[0], to: range[1] });
    else if (event) setFilters({ open: event.id });
    else if (file) setFilters({ file: filters.file === file.name ? "" : file.name });
    else setFilters({ from: "", to: "" });
  },
});
addEventListener("resize", () => drawTimeline());

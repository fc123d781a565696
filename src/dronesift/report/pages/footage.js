// The footage round an event, on which a missed drone is marked and places to ignore are drawn.
const WINDOW_S = 10, LEAD_S = 2, SETTLE_MS = 250, BROWSING = "footage";
const video = document.querySelector("video"), overlay = document.querySelector("#stage svg");
const footage = { file: null, start: 0, tool: "", corners: [], masks: [], timer: 0, opened: null };
const hint = (text) => { byId("hint").textContent = text; };
const reportFault = (fault) => hint(fault.message);
const addressOf = () => `footage/${footage.file.source}?start=${footage.start}&end=${footage.start + WINDOW_S}`;

function showFootage(file, start) {
  Object.assign(footage, { file, start: Math.max(Math.min(start, file.length - 1), 0), masks: [] });
  byId("source").replaceChildren(...data.files.filter((f) => f.length)
    .map((f) => element("option", { value: f.source, selected: f.source === file.source }, f.name)));
  byId("second").value = footage.start.toFixed(1);
  byId("earlier").disabled = !footage.start;
  byId("later").disabled = footage.start + WINDOW_S >= file.length;
  sizeStage();
  pickTool("");
  hint("Loading…");
  stopFootage();
  footage.timer = setTimeout(() => { // not for each event that somebody steps past
    video.src = addressOf();
    video.play().catch(() => {});
    ask(`api/masks/${file.source}`).then(showMasks, reportFault);
  }, SETTLE_MS);
}

function stopFootage() {
  clearTimeout(footage.timer);
  video.removeAttribute("src");
  video.load();
}

function sizeStage() {
  const [width, height] = footage.file.size, fitted = `min(100%, ${60 * width / height}vh)`;
  Object.assign(byId("stage").style, { aspectRatio: `${width} / ${height}`, width: byId("actual").checked ? `${width}px` : fitted });
  overlay.setAttribute("viewBox", `0 0 ${width} ${height}`);
}

function drawOverlay() {
  const { file, start, masks, corners } = footage, width = file.size[0];
  const shown = allEvents().filter((event) => event.id === filters.open
    || (fileOf(event).source === file.source && event.start <= start + WINDOW_S && event.start + event.length >= start));
  overlay.replaceChildren(
    ...masks.map((mask) => shape("polygon", { class: "mask", points: mask.polygon.join(" ") })),
    ...shown.slice(0, PAGE).map((event) => shape("g", { opacity: event.id === filters.open ? 0.6 : 0.3 }, ...pathOf(event, width))),
    shape("polygon", { class: "mask", points: corners.join(" ") }),
    ...corners.map(([cx, cy]) => shape("circle", { cx, cy, r: width / 200, stroke: "#fff" })));
}

function showMasks(masks) {
  footage.masks = masks;
  const remove = (mask) => ask(`api/masks/${footage.file.source}`, "DELETE", mask).then(showMasks, reportFault);
  byId("masks").replaceChildren(...masks.map((mask, n) =>
    element("button", { onclick: () => remove(mask) }, `Stop ignoring place ${n + 1}`)));
  drawOverlay();
}

function pickTool(tool) {
  const { camera, name } = footage.file;
  Object.assign(footage, { tool, corners: [] });
  for (const id of ["missed", "ignore"]) byId(id).ariaPressed = id === tool;
  byId("stage").className = tool && "pointing";
  byId("drawing").hidden = tool !== "ignore";
  byId("finish").disabled = true;
  const scopes = camera ? [["camera", `on camera ${camera}`], ...data.live ? [] : [["file", "in this file"]]]
    : [["file", "in this file"], ["folder", `in all of this size in ${name.includes("/") ? "its folder" : "the scan"}`]];
  byId("scope").replaceChildren(...scopes.map(([value, text]) => element("option", { value }, text)));
  hint({ missed: "Pause where the drone shows, and click on it.", ignore: "Click on each corner, then save it." }[tool] ?? "");
  drawOverlay();
}

async function markMissed([x, y]) {
  video.pause();
  pickTool("");
  hint("Following it…");
  const { id } = await ask("api/missed", "POST", { source: footage.file.source, time_s: footage.start + video.currentTime, x, y });
  await refresh();
  undoing.push([list.selected, new Map([[id, ["", ""]]])]);
  drawOverlay();
  hint(`Saved as a ${data.target}.`);
}

overlay.onclick = ({ clientX, clientY }) => {
  const box = overlay.getBoundingClientRect(), [width, height] = footage.file.size;
  const point = [(clientX - box.x) / box.width * width, (clientY - box.y) / box.height * height].map(Math.round);
  if (footage.tool === "missed") return markMissed(point).catch(reportFault);
  if (footage.tool !== "ignore") return byId("pause").click();
  footage.corners.push(point);
  byId("finish").disabled = footage.corners.length < 3;
  drawOverlay();
};
byId("finish").onclick = () => ask(`api/masks/${footage.file.source}`, "POST", { scope: byId("scope").value, polygon: footage.corners })
  .then((masks) => {
    pickTool("");
    showMasks(masks);
    hint("Saved. The next scan into this folder ignores it.");
  }, reportFault);
for (const tool of ["missed", "ignore"]) byId(tool).onclick = () => pickTool(footage.tool === tool ? "" : tool);

video.onloadeddata = () => footage.tool || hint("");
video.onerror = () => video.src && ask(addressOf()).then(() => hint("This browser cannot play H.264."), reportFault);
video.onplay = video.onpause = () => { byId("pause").textContent = video.paused ? "Play" : "Pause"; };
video.ontimeupdate = () => { byId("scrub").value = 100 * video.currentTime / video.duration || 0; };
byId("scrub").oninput = ({ target }) => {
  video.pause();
  video.currentTime = target.value / 100 * video.duration || 0;
};
byId("pause").onclick = () => (video.paused ? video.play().catch(() => {}) : video.pause());
byId("actual").oninput = sizeStage;
byId("earlier").onclick = () => showFootage(footage.file, footage.start - WINDOW_S);
byId("later").onclick = () => showFootage(footage.file, footage.start + WINDOW_S);
byId("second").onchange = ({ target }) => showFootage(footage.file, target.valueAsNumber || 0);
byId("source").onchange = ({ target }) => showFootage(data.files.find((file) => file.source === target.value), 0);
byId("browse").onclick = () => setFilters({ open: BROWSING });

listeners.open.push((event) => {
  if (footage.opened === filters.open) return;
  footage.opened = filters.open;
  const from = filters.from === "" ? -Infinity : +filters.from, name = filters.file.toLowerCase();
  const file = event ? fileOf(event) : data.files.find((f) => f.length && f.name.toLowerCase().includes(name)
    && (!filters.camera || f.camera === filters.camera) && f.at + f.length > from);
  byId("footage").hidden = !file?.length;
  if (!filters.open || !file?.length) stopFootage();
  else showFootage(file, event ? event.start - LEAD_S : from - file.at);
  if (!event && !file) byId("caption").textContent = "No footage passes the filters.";
});

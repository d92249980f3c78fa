// Names come from the model file, so they only ever reach the page as textContent or canvas text.
"use strict";

const SPAN_SECONDS = 30, TRAIL_SECONDS = 3, LISTED_EVENTS = 8, KEPT_EVENTS = 200, LANE = 14, FLOOR_DB = 80;
const GRID = "#2c3644", DIM = "#8b98a8";
const byId = (id) => document.getElementById(id);
const state = { classes: [], thresholds: [], events: new Map(), trail: [], seconds: 0, detections: [] };
const colour = (name) => `hsl(${(state.classes.indexOf(name) * 137.5 + 200) % 360} 75% 65%)`;

function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function showBars(box, rows) {
  box.replaceChildren(...rows.flatMap(({ name, share, tint, text, mark }) => {
    const track = element("div", "track"), fill = track.appendChild(element("div", "fill"));
    Object.assign(fill.style, { width: `${100 * Math.max(0, share)}%`, background: tint });
    if (mark) track.appendChild(element("div", "mark")).style.left = `${100 * mark}%`;
    return [element("span", "", name), track, element("span", "", text)];
  }));
}

function pen(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas, context = canvas.getContext("2d");
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, { font: "12px system-ui", textBaseline: "middle", textAlign: "center" });
  return [context, width, height];
}

function drawPlot() {
  const [context, width] = pen(byId("plot")), centre = width / 2, radius = centre - 52;
  const place = ({ azimuth, elevation }) => {
    const reach = radius * (1 - Math.abs(elevation ?? 0) / 90), angle = (azimuth * Math.PI) / 180;
    return [centre - reach * Math.sin(angle), centre - reach * Math.cos(angle)];
  };
  const disc = ([x, y], size, tint, alpha, hollow) => {
    Object.assign(context, { fillStyle: tint, strokeStyle: tint, globalAlpha: alpha, lineWidth: 1.5 });
    context.beginPath();
    context.arc(x, y, size, 0, 2 * Math.PI);
    hollow ? context.stroke() : context.fill();
  };
  for (const ring of [1, 2, 3]) disc([centre, centre], (radius * ring) / 3, GRID, 1, true);
  context.fillStyle = DIM;
  const far = centre + radius + 32, near = centre - radius - 32;
  for (const [text, x, y] of [["front", centre, near], ["behind", centre, far], ["left", near, centre], ["right", far, centre]]) {
    context.fillText(text, x, y);
  }
  for (const past of state.trail) {
    disc(place(past), 2.5, colour(past.class), 0.7 * (1 - (state.seconds - past.seconds) / TRAIL_SECONDS));
  }
  for (const found of state.detections) {
    const [x, y] = place(found);
    if (found.spread) disc([x, y], (radius * Math.min(found.spread, 90)) / 90, colour(found.class), 0.18);
    disc([x, y], 6, colour(found.class), 1, found.elevation < -10);
    context.fillText(found.class, x, y - 16);
  }
}

function drawTimeline() {
  const canvas = byId("timeline"), left = 110;
  canvas.style.height = `${state.classes.length * LANE + 18}px`;
  const [context, width, height] = pen(canvas);
  const x = (seconds) => left + (width - left - 14) * Math.max(0, 1 - (state.seconds - seconds) / SPAN_SECONDS);
  for (let ago = 0; ago <= SPAN_SECONDS; ago += 5) {
    context.fillStyle = GRID;
    context.fillRect(x(state.seconds - ago), 0, 1, height - 16);
    context.fillStyle = DIM;
    context.fillText(ago ? `-${ago} s` : "now", x(state.seconds - ago), height - 7);
  }
  context.textAlign = "left";
  state.classes.forEach((name, lane) => {
    context.fillStyle = colour(name);
    context.fillText(name, 0, (lane + 0.5) * LANE, left - 8);
    for (const event of state.events.values()) {
      const start = x(event.start);
      if (event.class === name) context.fillRect(start, lane * LANE + 2, x(event.end ?? state.seconds) - start, LANE - 4);
    }
  });
}

function listEvents() {
  const degrees = (angle) => (angle === null ? "-" : `${Math.round(angle)}°`);
  byId("events").replaceChildren(...[...state.events.values()].slice(-LISTED_EVENTS).reverse().map((event) => {
    const length = event.end === null ? "sounding" : (event.end - event.start).toFixed(1), row = element("tr");
    const angles = [event.azimuth, event.elevation, event.spread].map(degrees);
    const cells = [new Date(event.utc).toLocaleTimeString(), event.class, length, ...angles, event.confidence.toFixed(2)];
    row.append(...cells.map((text) => element("td", "", text)));
    row.children[1].style.color = colour(event.class);
    return row;
  }));
}

function showStatus(trouble) {
  Object.assign(byId("status"), { textContent: trouble || "listening", className: trouble ? "" : "well" });
}

function receive({ events, levels = [], scores = [], trouble = "starting", source = "", ...rest }) {
  if (rest.classes) Object.assign(state, { events: new Map(), trail: [] }); // a new connection
  Object.assign(state, rest);
  for (const event of events) state.events.set(event.track, event);
  for (const track of [...state.events.keys()].slice(0, -KEPT_EVENTS)) state.events.delete(track);
  state.trail = [...state.trail, ...state.detections.map((found) => ({ ...found, seconds: state.seconds }))]
    .filter((past) => state.seconds - past.seconds < TRAIL_SECONDS);
  byId("source").textContent = source;
  showStatus(trouble);
  showBars(byId("scores"), state.classes.map((name, index) => {
    const share = scores[index] ?? 0;
    return { name, share, tint: colour(name), text: share.toFixed(2), mark: state.thresholds[index] };
  }));
  showBars(byId("levels"), levels.map((level, index) => (
    { name: `channel ${index}`, share: 1 + level / FLOOR_DB, tint: level > -1 ? "#f07167" : "#63d297", text: level.toFixed(0) }
  )));
  drawPlot();
  drawTimeline();
  if (events.length || rest.classes) listEvents();
}

const updates = new EventSource(`updates${location.search}`);
updates.onmessage = (message) => receive(JSON.parse(message.data));
updates.onerror = () => showStatus(updates.readyState === EventSource.CLOSED ? "refused: add ?token=… to the address" : "reconnecting");

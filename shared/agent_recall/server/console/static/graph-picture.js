// Draws the graph on a canvas, which pans and zooms.
"use strict";

class Picture {
  // The lines of a hub with more neighbours would hide all else. They are drawn when it or a neighbour is chosen.
  static CROWD = 150;
  static CROWD_OF_A_TYPE = 20;
  static LABELS = 60;

  // `shapes` has each kind's mark in the legend. `nodes` come with the most connected first.
  constructor(canvas, shapes) {
    Object.assign(this, { canvas, shapes, pen: canvas.getContext("2d"), nodes: [], edges: [], lit: null, chosen: null });
    this.view = d3.zoomIdentity;
    this.zoom = d3.zoom().scaleExtent([0.03, 12]).clickDistance(4).on("zoom", ({ transform, sourceEvent }) => {
      this.view = transform;
      if (sourceEvent) this.follows = false;
      this.redraw();
    });
    // Until the user moves it, the view keeps all nodes in the frame.
    this.follows = true;
    this.surface = d3.select(canvas).call(this.zoom);
    this.measure();
    new ResizeObserver(() => this.measure()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.measure());
  }

  measure() {
    const { canvas } = this;
    [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
    [canvas.width, canvas.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
    const { color, backgroundColor, borderTopColor, fontFamily } = getComputedStyle(canvas);
    this.look = { ink: color, ground: backgroundColor, line: borderTopColor, font: `12px ${fontFamily}` };
    this.marks = new Map([...this.shapes].map(([kind, shape]) => [kind, { stamps: [], colour: getComputedStyle(shape).color, path: new Path2D(shape.firstElementChild.getAttribute("d")) }]));
    if (this.follows) this.fit();
    this.redraw();
  }

  show(nodes, edges) {
    Object.assign(this, { nodes, edges });
    if (this.follows) this.fit();
    this.redraw();
  }

  // All but the nodes that are `lit` fade. With null, none does.
  light(lit, chosen) {
    Object.assign(this, { lit: lit && new Set(lit), chosen });
    this.redraw();
  }

  fit(nodes = this.nodes) {
    this.follows = nodes === this.nodes;
    if (nodes[0]?.x === undefined) return;
    const [[left, right], [top, bottom]] = ["x", "y"].map((axis) => d3.extent(nodes, (node) => node[axis]));
    const scale = Math.max(0.03, Math.min(2.2, (this.width * 0.8) / (right - left), (this.height - 70) / (bottom - top)));
    const view = d3.zoomIdentity.translate(this.width / 2, this.height / 2).scale(scale).translate(-(left + right) / 2, -(top + bottom) / 2);
    this.surface.call(this.zoom.transform, view);
  }

  scale(factor) {
    this.follows = false;
    this.surface.call(this.zoom.scaleBy, factor);
  }

  move(right, down) {
    this.follows = false;
    this.surface.call(this.zoom.translateBy, right / this.view.k, down / this.view.k);
  }

  radius(node) {
    const size = node.kind === "memory" ? 4.5 : Math.min(16, 5 + Math.sqrt(node.near.length) * 0.7);
    return Math.max(2, size * Math.min(1.4, Math.sqrt(this.view.k)));
  }

  nodeAt(event) {
    const [x, y] = d3.pointer(event, this.canvas);
    const gap = (node) => Math.hypot(node.left - x, node.top - y) - this.radius(node);
    const nearest = d3.least(this.nodes, gap);
    return nearest && gap(nearest) < 8 ? nearest : null;
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (this.nodes.length && this.nodes[0].x === undefined) return;
      this.draw();
      this.canvas.dataset.drawn = this.nodes.length;
    });
  }

  draw() {
    const { pen, view, lit, chosen } = this;
    for (const node of this.nodes) {
      [node.left, node.top] = [view.applyX(node.x), view.applyY(node.y)];
      node.isInside = node.left > -20 && node.left < this.width + 20 && node.top > -20 && node.top < this.height + 20;
    }
    const inside = this.nodes.filter((node) => node.isInside);
    const bright = lit ? inside.filter((node) => lit.has(node)) : inside;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, this.width, this.height);
    const isUsual = ([from, to]) => (from.isInside || to.isInside) && to.near.length <= (to.kind === "type" ? Picture.CROWD_OF_A_TYPE : Picture.CROWD);
    this.drawLines(this.edges.filter(isUsual), this.look.line, lit ? 0.2 : this.edges.length > 1500 ? 0.5 : 0.9);
    if (lit) this.drawNodes(inside.filter((node) => !lit.has(node)), 0.18);
    if (chosen) this.drawLines(this.edges.filter((edge) => edge.includes(chosen)), this.look.ink, lit.size > Picture.CROWD ? 0.12 : 0.55);
    this.drawNodes(bright, 1);
    if (chosen) {
      pen.beginPath();
      pen.arc(chosen.left, chosen.top, this.radius(chosen) * 1.2 + 3, 0, 2 * Math.PI);
      Object.assign(pen, { strokeStyle: this.look.ink, lineWidth: 2 }).stroke();
    }
    this.drawLabels(chosen?.isInside ? [chosen, ...bright] : bright, bright);
  }

  drawLines(edges, strokeStyle, globalAlpha) {
    // Lines of one device pixel take the browser's fast path.
    const pen = Object.assign(this.pen, { strokeStyle, globalAlpha, lineWidth: edges.length > 300 ? 1 / devicePixelRatio : 1 });
    pen.beginPath();
    for (const [from, to] of edges) {
      pen.moveTo(from.left, from.top);
      pen.lineTo(to.left, to.top);
    }
    pen.stroke();
  }

  // Copying a bitmap to whole pixels is several times as fast as filling an outline.
  stamp(node) {
    const { colour, path, stamps } = this.marks.get(node.kind);
    const size = Math.round(this.radius(node) * devicePixelRatio * 2);
    if (!stamps[size]) {
      const side = Math.ceil(size * 1.2) + 2;
      const pen = new OffscreenCanvas(side, side).getContext("2d");
      pen.setTransform(size / 2, 0, 0, size / 2, side / 2, side / 2);
      Object.assign(pen, { fillStyle: colour }).fill(path);
      stamps[size] = pen.canvas.transferToImageBitmap();
    }
    return stamps[size];
  }

  drawNodes(nodes, globalAlpha) {
    const [pen, ratio] = [Object.assign(this.pen, { globalAlpha }), devicePixelRatio];
    pen.resetTransform();
    for (const node of nodes.toReversed()) {
      const stamp = this.stamp(node);
      pen.drawImage(stamp, Math.round(node.left * ratio - stamp.width / 2), Math.round(node.top * ratio - stamp.width / 2));
    }
    pen.scale(ratio, ratio);
  }

  // As many as fit without touching. Among few nodes, a label keeps clear of those too.
  drawLabels(nodes, obstacles) {
    const { ink, ground, font } = this.look;
    const pen = Object.assign(this.pen, { font, textBaseline: "middle" });
    const isSparse = obstacles.length <= 300;
    const taken = isSparse ? obstacles.map((node) => ({ left: node.left - 3, right: node.left + 3, top: node.top, reach: 10 })) : [];
    let room = isSparse ? Picture.LABELS : Picture.LABELS / 3;
    for (const node of new Set(nodes)) {
      if (!isSparse && node.kind === "memory" && node !== this.chosen) continue;
      const letters = [...node.name];
      node.label ??= letters.length > 28 ? `${letters.slice(0, 27).join("").trimEnd()}…` : node.name;
      const [width, gap] = [(node.labelWidth ??= pen.measureText(node.label).width), this.radius(node) * 1.2 + 5];
      const places = [[gap, 0], [-gap - width, 0], [-width / 2, gap + 5], [-width / 2, -gap - 5]]
        .map(([right, down]) => ({ left: node.left + right, right: node.left + right + width, top: node.top + down, reach: 16 }))
        .filter((box) => box.left > 0 && box.right < this.width);
      const isFree = (box) => !taken.some((other) => box.left < other.right + 3 && other.left < box.right + 3 && Math.abs(box.top - other.top) < other.reach);
      const box = places.find(isFree) ?? (node === this.chosen ? places[0] : null);
      if (!box) continue;
      taken.push(box);
      Object.assign(pen, { fillStyle: ground, globalAlpha: 0.85 }).fillRect(box.left - 2, box.top - 8, width + 4, 15);
      Object.assign(pen, { fillStyle: ink, globalAlpha: 1 }).fillText(node.label, box.left, box.top);
      if (!--room) break;
    }
  }
}

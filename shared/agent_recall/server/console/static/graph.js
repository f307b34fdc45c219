// The graph's page: which nodes are shown, found and chosen, in the picture and in the list beside it.
"use strict";

{
  const PAGE = 50;
  const root = document.getElementById("graph");
  const form = document.getElementById("graph-search");
  const one = (selector) => root.querySelector(selector);
  const [canvas, panel, list, status, more] = ["canvas", "#chosen", ".nodes ul", "[role=status]", "[data-more]"].map(one);
  const boxes = new Map(all(".kinds input", root).map((box) => [box.value, box]));
  const picture = new Picture(canvas, new Map([...boxes].map(([kind, box]) => [kind, box.nextElementSibling])));
  const kindOf = (node) => boxes.get(node.kind).parentElement.textContent;
  const isShown = (node) => boxes.get(node.kind).checked;

  const packed = JSON.parse(root.dataset.graph);
  const nodes = packed.nodes.map(([id, kind, name, address]) => ({ id, kind, name, address, folded: name.toLowerCase(), near: [], links: new Map() }));
  const edges = packed.edges.map(([start, end, forth, back]) => {
    const [from, to] = [nodes[start], nodes[end]];
    from.near.push(to);
    to.near.push(from);
    if (forth) {
      from.links.set(to, forth);
      to.links.set(from, back);
    }
    return [from, to];
  });
  const byWeight = (a, b) => (a.kind === "memory") - (b.kind === "memory") || b.near.length - a.near.length;
  nodes.sort(byWeight);

  let [shown, listed, sought, worker] = [[], [], "", null];
  let chosen = nodes.find((node) => node.id === new URLSearchParams(location.search).get("node")) ?? null;

  function addressWith(changes) {
    const query = new URLSearchParams(location.search);
    for (const [name, value] of Object.entries(changes)) value ? query.set(name, value) : query.delete(name);
    return query.size ? `${location.pathname}?${query}` : location.pathname;
  }

  function arrange() {
    shown = nodes.filter(isShown);
    const lines = edges.filter((edge) => edge.every(isShown));
    const places = new Map(shown.map((node, place) => [node, place]));
    const isCalm = matchMedia("(prefers-reduced-motion: reduce)").matches;
    if (worker) Object.assign(worker, { onmessage: null }).terminate();
    worker = new Worker(root.dataset.layout);
    canvas.ariaBusy = "true";
    worker.postMessage({
      library: root.dataset.library,
      nodes: shown.map(({ x, y, kind, near }) => ({ x, y, kind, degree: near.length })),
      links: lines.map(([from, to]) => ({ source: places.get(from), target: places.get(to) })),
    });
    worker.onmessage = ({ data: { places, isSettled } }) => {
      if (isCalm && !isSettled) return;
      shown.forEach((node, at) => ([node.x, node.y] = places.subarray(2 * at, 2 * at + 2)));
      picture.show(shown, lines);
      if (!isSettled) return;
      worker.terminate();
      canvas.ariaBusy = "false";
    };
    choose(chosen && isShown(chosen) ? chosen : null);
  }

  function row(node) {
    const [item, button, name, kind, note] = ["li", "button", "span", "span", "small"].map((tag) => document.createElement(tag));
    name.textContent = node.name;
    Object.assign(kind, { className: "unseen", textContent: ` (${kindOf(node)}) ` });
    note.textContent = chosen?.links.get(node) ?? (node.kind === "memory" ? "" : node.near.length.toLocaleString());
    button.append(picture.shapes.get(node.kind).cloneNode(true), name, kind, note);
    button.addEventListener("click", () => {
      choose(node);
      if (!node.isInside) picture.fit([node, ...listed]);
      panel.querySelector("h2").focus();
    });
    item.append(button);
    return item;
  }

  function listMore() {
    const rows = listed.slice(list.children.length, list.children.length + PAGE).map(row);
    list.append(...rows);
    more.hidden = list.children.length === listed.length;
    return rows;
  }

  function choose(node) {
    const hasChanged = node !== chosen;
    chosen = node;
    listed = node ? node.near.filter(isShown).sort(byWeight) : shown.filter(({ folded }) => folded.includes(sought));
    picture.light(node ? [node, ...listed] : sought ? listed : null, node);
    status.textContent = status.dataset[node ? "near" : sought ? "found" : "all"].replace("#", listed.length.toLocaleString());
    list.replaceChildren();
    listMore();
    panel.parentElement.scrollTop = 0;
    panel.hidden = !node;
    if (hasChanged) history.replaceState(null, "", addressWith({ node: node?.id }));
    if (!node) return;
    const open = one("[data-open]");
    panel.querySelector(".badge").textContent = kindOf(node);
    panel.querySelector("h2").textContent = node.name;
    Object.assign(open, { href: node.address, hidden: !node.address, textContent: open.dataset[node.kind] ?? open.dataset.other });
    one("[data-alone]").href = addressWith({ q: node.id, node: node.id });
  }

  one(".kinds").addEventListener("change", () => {
    form.elements.hide.value = [...boxes.keys()].filter((kind) => !boxes.get(kind).checked).join(",");
    history.replaceState(null, "", addressWith({ hide: form.elements.hide.value }));
    arrange();
  });
  form.elements.q.addEventListener("input", ({ target }) => {
    sought = target.value.trim().toLowerCase();
    choose(null);
  });
  more.addEventListener("click", () => listMore()[0].firstElementChild.focus());
  one("[data-clear]").addEventListener("click", () => {
    choose(null);
    list.querySelector("button")?.focus();
  });
  one("[data-fit]").addEventListener("click", () => picture.fit());
  for (const button of all("[data-zoom]", root)) button.addEventListener("click", () => picture.scale(Number(button.dataset.zoom)));
  canvas.addEventListener("click", (event) => choose(picture.nodeAt(event)));
  canvas.addEventListener("pointermove", (event) => {
    const node = event.buttons ? null : picture.nodeAt(event);
    canvas.title = node?.name ?? "";
    canvas.classList.toggle("pointing", Boolean(node));
  });
  canvas.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[event.key];
    const factor = { "+": 1.6, "=": 1.6, "-": 0.625 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (step) picture.move(...step);
    else if (factor) picture.scale(factor);
    else if (event.key === "0") picture.fit();
    else if (event.key === "Escape") choose(null);
    else return;
    event.preventDefault();
  });
  arrange();
}

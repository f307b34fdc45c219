// A worker that finds the nodes' places, so that the page answers while it does.
"use strict";

const REPORT_EVERY_MS = 120;

onmessage = ({ data: { library, nodes, links } }) => {
  importScripts(library);
  const ticks = nodes.length > 1000 ? 120 : 250;
  // A hub with many memories says little about each, so it pulls them weakly and from afar.
  const crowd = (link) => Math.max(link.source.degree, link.target.degree);
  // Projects are to form clusters, and types, which cut across them, must not undo that.
  const pull = (link) => ({ project: 0.25, type: 0.6 / crowd(link) })[link.target.kind] ?? Math.min(0.6, 1.5 / crowd(link));
  const springs = d3.forceLink(links).distance((link) => 30 + 6 * Math.sqrt(crowd(link))).strength(pull);
  const simulation = d3.forceSimulation(nodes).stop().alphaDecay(1 - 0.005 ** (1 / ticks))
    .force("springs", springs)
    .force("apart", d3.forceManyBody().strength(-70).theta(1.1))
    .force("x", d3.forceX().strength(0.04))
    .force("y", d3.forceY().strength(0.055));
  let reported = performance.now();
  for (let tick = 1; tick <= ticks; tick++) {
    simulation.tick();
    if (tick < ticks && performance.now() - reported < REPORT_EVERY_MS) continue;
    postMessage({ places: Float32Array.from(nodes.flatMap(({ x, y }) => [x, y])), isSettled: tick === ticks });
    reported = performance.now();
  }
};

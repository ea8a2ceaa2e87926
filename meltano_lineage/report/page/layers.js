// A layered layout of boxes, from left to right. It knows nothing of datasets.
//
// Each island of joined boxes is laid out alone: boxes get a layer, a link that passes layers gets
// a lane in each, and sweeps order and then align each layer with its neighbours.

const SPACING = { layer: 64, box: 24, lane: 12 };
const LOOP = 36;
const LEAST_COLUMN_HEIGHT = 900;
const SWEEPS = 4;

const meanOf = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);

/**
 * Sets `left` and `top` on boxes that have `width` and `height`. A link is a pair of boxes.
 * Linked boxes are kept level at their `anchor`, a distance from the top: by default their middle.
 */
function layered(boxes, links) {
  const slots = new Map([...boxes].map((box) => [box, slotFor(box)]));
  for (const [from, to] of links) {
    if (from === to) continue;
    slots.get(from).out.add(slots.get(to));
    slots.get(to).into.add(slots.get(from));
  }
  const size = pack(islands(slots.values()).map(layOutIsland));
  for (const [box, { x, y }] of slots) [box.left, box.top] = [Math.round(x), Math.round(y)];

  /** A link's line and its arrowhead, as SVG paths. By default it joins the boxes' middles. */
  function route(from, to, start = from.top + from.height / 2, end = to.top + to.height / 2) {
    if (from === to) return routeLoop(from, start, end);
    const [source, target] = [slots.get(from), slots.get(to)];
    const lanes = source.lanes.filter((lane) => lane.layer < target.layer);
    const line = (to.left > from.left ? routeAhead : routeBack)(from, to, start, end, lanes);
    return { line, tip: `M${to.left},${end}l-7,-4v8z` };
  }

  return { ...size, route };
}

/** A box's or a lane's place in a layer. `before` and `after` are its neighbours in the next ones. */
function slotFor({ width, height, anchor = height / 2 }, layer = 0) {
  const links = { into: new Set(), out: new Set(), before: [], after: [], lanes: [] };
  return { width, height, anchor, layer, ...links };
}

function islands(slots) {
  const unseen = new Set(slots);
  const found = [];
  for (const first of unseen) {
    const island = new Set([first]);
    for (const slot of island) {
      unseen.delete(slot);
      for (const other of [...slot.into, ...slot.out]) island.add(other);
    }
    found.push([...island]);
  }
  return found;
}

/** Each slot comes after those that lead to it, except along the link that closes a cycle. */
function inOrder(slots) {
  const [seen, path, finished] = [new Set(), [], []];
  const enter = (slot) => {
    seen.add(slot);
    path.push([slot, slot.out.values()]);
  };
  for (const root of [...slots.filter((slot) => !slot.into.size), ...slots]) {
    if (!seen.has(root)) enter(root);
    while (path.length) {
      const next = path.at(-1)[1].next().value;
      if (!next) finished.push(path.pop()[0]);
      else if (!seen.has(next)) enter(next);
    }
  }
  return finished.reverse();
}

/** As early as its sources allow. Then a slot with more readers than sources moves up to them. */
function assignLayers(slots) {
  const ordered = inOrder(slots);
  const position = new Map(ordered.map((slot, index) => [slot, index]));
  const readers = (slot) => [...slot.out].filter((to) => position.get(to) > position.get(slot));
  for (const slot of ordered) {
    for (const to of readers(slot)) to.layer = Math.max(to.layer, slot.layer + 1);
  }
  for (const slot of ordered.toReversed().filter((each) => readers(each).length > each.into.size)) {
    slot.layer = readers(slot).reduce((least, to) => Math.min(least, to.layer), Infinity) - 1;
  }
}

/** The links from one box share their lanes, so lanes grow with the boxes and not with the links. */
function addLanes(slot) {
  const join = (from, to) => {
    from.after.push(to);
    to.before.push(from);
  };
  for (const to of [...slot.out].filter((each) => each.layer > slot.layer)) {
    while (slot.layer + slot.lanes.length + 1 < to.layer) {
      const lane = slotFor({ width: 0, height: 0 }, slot.layer + slot.lanes.length + 1);
      join(slot.lanes.at(-1) ?? slot, lane);
      slot.lanes.push(lane);
    }
    join(slot.lanes[to.layer - slot.layer - 2] ?? slot, to);
  }
}

/** Calls `arrange` for each layer in turn, to and fro, with the side that it is to follow. */
function sweep(layers, arrange) {
  for (let round = 0; round < SWEEPS; round++) {
    for (const layer of layers.toReversed()) arrange(layer, "after");
    for (const layer of layers) arrange(layer, "before");
  }
}

/** Fewer links cross where each slot is ranked by the mean rank of its neighbours. */
function reorder(layer, side) {
  for (const slot of layer) {
    if (slot[side].length) slot.rank = meanOf(slot[side].map((other) => other.rank));
  }
  layer.sort((a, b) => a.rank - b.rank);
  for (const [index, slot] of layer.entries()) slot.rank = (index + 0.5) / layer.length;
}

/** Each slot as level with its neighbours as may be. Slots that would overlap move as one block. */
function align(layer, side) {
  const blocks = [];
  let offset = 0;
  for (const slot of layer) {
    const levels = slot[side].map((other) => other.y + other.anchor);
    const wanted = levels.length ? meanOf(levels) - slot.anchor : slot.y;
    const block = { shift: wanted - offset, count: 1 };
    while (blocks.length && blocks.at(-1).shift > block.shift) {
      const { shift, count } = blocks.pop();
      block.shift = (shift * count + block.shift * block.count) / (count + block.count);
      block.count += count;
    }
    blocks.push(block);
    slot.y = offset;
    offset += slot.height + (slot.height ? SPACING.box : SPACING.lane);
  }
  const shifts = blocks.flatMap(({ shift, count }) => Array(count).fill(shift));
  for (const [index, slot] of layer.entries()) slot.y += shifts[index];
}

/** From its own top left corner. */
function layOutIsland(boxes) {
  assignLayers(boxes);
  boxes.forEach(addLanes);
  const slots = boxes.flatMap((slot) => [slot, ...slot.lanes]);
  const layers = Object.values(Object.groupBy(slots, (slot) => slot.layer));
  for (const [index, slot] of slots.entries()) [slot.rank, slot.y] = [index / slots.length, 0];
  sweep(layers, reorder);
  sweep(layers, align);
  const highest = slots.reduce((top, slot) => Math.min(top, slot.y), Infinity);
  let x = 0;
  for (const layer of layers) {
    const width = largest(layer.map((slot) => slot.width));
    for (const slot of layer) Object.assign(slot, { x, y: slot.y - highest, width });
    x += width + SPACING.layer;
  }
  return { slots, width: x - SPACING.layer, height: largest(slots.map((slot) => slot.y + slot.height)) };
}

/** Stacks the islands in columns, so that many small pipelines fill a window and not a ribbon. */
function pack(laidOut) {
  const area = laidOut.reduce((sum, { width, height }) => sum + width * height, 0);
  const limit = Math.max(LEAST_COLUMN_HEIGHT, Math.sqrt(area));
  const size = { width: 0, height: 0 };
  let [left, top] = [0, 0];
  for (const { slots, width, height } of laidOut.toSorted((a, b) => b.width - a.width)) {
    if (top && top + height > limit) [left, top] = [size.width + 1.5 * SPACING.layer, 0];
    for (const slot of slots) [slot.x, slot.y] = [slot.x + left, slot.y + top];
    size.width = Math.max(size.width, left + width);
    size.height = Math.max(size.height, top + height);
    top += height + 1.5 * SPACING.box;
  }
  return size;
}

const curve = (x, y, toX, toY) => `C${(x + toX) / 2},${y} ${(x + toX) / 2},${toY} ${toX},${toY}`;

function routeAhead(from, to, start, end, lanes) {
  let [x, y] = [from.left + from.width, start];
  let line = `M${x},${y}`;
  for (const lane of lanes) {
    line += `${curve(x, y, lane.x, lane.y)}h${lane.width}`;
    [x, y] = [lane.x + lane.width, lane.y];
  }
  return `${line}${curve(x, y, to.left - 6, end)}h6`;
}

/** Over both boxes, for the link that closes a cycle. */
function routeBack(from, to, start, end) {
  const [x, over] = [from.left + from.width, Math.min(from.top, to.top) - 12];
  return `M${x},${start}C${x + LOOP},${start} ${x + LOOP},${over} ${x},${over}H${to.left}` +
    `C${to.left - LOOP},${over} ${to.left - LOOP},${end} ${to.left},${end}`;
}

function routeLoop({ left, width }, start, end) {
  const x = left + width;
  const [out, home] = start === end ? [start - 5, start + 5] : [start, end];
  const line = `M${x},${out}C${x + LOOP},${out - 8} ${x + LOOP},${home + 8} ${x},${home}`;
  return { line, tip: `M${x},${home}l7,-4v8z` };
}

// Where a scene's cards and edges go.

const SIZE = { card: 224, head: 50, row: 24, foot: 26, rim: 4 };

function cardHeight({ columns, folds }) {
  const body = columns.length ? columns.length * SIZE.row + 2 * SIZE.rim : 0;
  return SIZE.head + body + (folds ? SIZE.foot : 0);
}

function layOut(scene) {
  const boxes = new Map();
  for (const dataset of scene.shown) {
    const body = visibleColumns(dataset, scene);
    const size = { width: SIZE.card, height: cardHeight(body), anchor: SIZE.head / 2 };
    boxes.set(dataset, { ...body, ...size });
  }
  const ends = ({ source, target }) => [boxes.get(source.dataset), boxes.get(target.dataset)];
  const { width, height, route } = layered(boxes.values(), scene.edges.map(ends));

  /** The middle of a node's row, or of its card's head. */
  function level(node) {
    const { top, columns } = boxes.get(node.dataset);
    if (!isColumn(node)) return top + SIZE.head / 2;
    return top + SIZE.head + SIZE.rim + (columns.indexOf(node) + 0.5) * SIZE.row;
  }

  const routeEdge = (edge) => route(...ends(edge), level(edge.source), level(edge.target));
  return { boxes, level, route: routeEdge, width, height };
}

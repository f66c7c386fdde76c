"""Find the house in a picture: images become region adjacency graphs, and a graph network labels each region.

    python examples/locate_object.py [house.png]

It needs scikit-image and the torch extra. Each picture has a house, which is a roof on a wall, and also a stray roof
and a stray wall. A region's own colour and shape therefore cannot tell whether it is part of the house.
"""

import sys

import numpy as np
from matplotlib.figure import Figure
from skimage import draw, graph, measure, segmentation

from vicinal.nn import GraphClassifier, Graphs

HEIGHT, WIDTH = 48, 96
SKY, LAWN, WALL, ROOF = (0.5, 0.7, 0.95), (0.3, 0.6, 0.25), (0.9, 0.8, 0.55), (0.7, 0.2, 0.15)


def paint(rng):
    """A picture, and the mask of its house."""
    image, house = np.empty((HEIGHT, WIDTH, 3)), np.zeros((HEIGHT, WIDTH), bool)
    image[:] = SKY
    image[rng.integers(16, 32) :] = LAWN
    for third, parts in enumerate(rng.permutation(["roof wall", "roof", "wall"])):
        eaves, left, width = rng.integers(14, 30), 32 * third + rng.integers(3, 9), rng.integers(14, 22)
        shapes = {
            "wall": (draw.polygon([eaves] * 2 + [eaves + 12] * 2, left + np.array([0, width, width, 0])), WALL),
            "roof": (draw.polygon([eaves, eaves, eaves - 10], left + np.array([0, width, width / 2])), ROOF),
        }
        for part in parts.split():
            pixels, colour = shapes[part]
            image[pixels], house[pixels] = colour + rng.normal(0, 0.04, 3), parts == "roof wall"
    return (image + rng.normal(0, 0.01, image.shape)).clip(0, 1), house


def region_graphs(pictures):
    """One graph per picture, with a node per region. Also returns each picture's map of regions."""
    batch, links, labels, targets, maps = [], [], [], [], []
    for number, (image, house) in enumerate(pictures):
        regions = segmentation.felzenszwalb(image, scale=100, sigma=0, min_size=20)
        links += [(len(batch) + u, len(batch) + v) for u, v in graph.RAG(regions, connectivity=1).edges]
        for region in measure.regionprops(regions + 1, image):
            batch.append(number)
            labels.append([*region.intensity_mean, np.log(region.area), region.extent])
            targets.append(house[tuple(region.coords.T)].mean() > 0.5)
        maps.append(regions)
    edge_index = np.array(links).T
    both_ways = np.hstack([edge_index, edge_index[::-1]])
    return Graphs.from_arrays(batch, both_ways, x=np.array(labels), y=np.where(targets, "house", "other")), maps


def main(out="house.png", n_pictures=200):
    rng = np.random.default_rng(0)
    training, _ = region_graphs([paint(rng) for _ in range(n_pictures)])
    pictures = [paint(rng) for _ in range(n_pictures // 4)]
    test, maps = region_graphs(pictures)
    truth = test.targets.cells.to_numpy()

    model = GraphClassifier(max_layers=2, batch_size=16, max_epochs=30)
    alone = model.fit(training.without_links()).predict(test.without_links())
    found = model.fit(training).predict(test)
    print(f"Regions right: {np.mean(found == truth):.1%} with the links, {np.mean(alone == truth):.1%} without.")

    figure = Figure(figsize=(10, 3), layout="constrained")
    for k, (above, below) in enumerate(figure.subplots(2, 4, subplot_kw={"xticks": [], "yticks": []}).T):
        above.imshow(segmentation.mark_boundaries(pictures[k][0], maps[k], color=(0, 0, 0)))
        is_house = found[test.node_offsets[k] + maps[k]] == "house"
        below.imshow(pictures[k][0] * np.where(is_house, 1, 0.25)[..., None])
    figure.savefig(out)
    return np.mean(found == truth), np.mean(alone == truth)


if __name__ == "__main__":
    main(*sys.argv[1:2])

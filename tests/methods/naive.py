"""Slow, obvious twins of the equal-weight methods' loops. Gaussian kernel, bandwidth 1."""

import itertools

import numpy as np


def gaussian_gram(a, b):
    return np.exp(-((a[:, None] - b[None]) ** 2).sum(axis=2) / 4)


def gram_schmidt_walk(vectors, uniforms):
    """A fresh least-squares problem at each step."""
    x = np.zeros(len(vectors))
    for uniform in uniforms:
        *others, pivot = np.flatnonzero(np.abs(x) < 1 - 1e-12)
        u = np.zeros(len(x))
        u[pivot] = 1
        u[others] = np.linalg.lstsq(vectors[others].T, -vectors[pivot], rcond=None)[0]
        moving = u != 0
        ahead = np.min((np.sign(u) - x)[moving] / u[moving])
        behind = np.min((np.sign(u) + x)[moving] / u[moving])
        x += ahead * u if uniform < behind / (ahead + behind) else -behind * u
    return np.rint(x)


def herd(gram, weights, size):
    chosen = []
    for step in range(size):
        witness = gram @ weights - gram[:, chosen].sum(axis=1) / (step + 1)
        witness[chosen] = -np.inf
        chosen.append(int(np.argmax(witness)))
    return sorted(chosen)


def swap(gram, chosen, passes):
    """Try every replacement for every point, by the squared error itself."""

    def squared_error(rows):
        gap = np.bincount(rows, minlength=len(gram)) / len(rows) - 1 / len(gram)
        return gap @ gram @ gap

    chosen = list(chosen)
    for _, i in itertools.product(range(passes), range(len(chosen))):
        rest = chosen[:i] + chosen[i + 1 :]
        free = [row for row in range(len(gram)) if row not in rest]
        chosen[i] = min(free, key=lambda row: squared_error([*rest, row]))
    return sorted(chosen)


def waves(points, periods, orders):
    """exp(i ω·x), with a row for each point and a column for each frequency."""
    steps = np.array(list(itertools.product(*(range(-k, k + 1) for k in orders))))
    return np.exp(2j * np.pi * points @ (steps / periods).T)

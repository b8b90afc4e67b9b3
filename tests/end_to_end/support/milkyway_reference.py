"""MilkyWay@home's likelihood, plainly, and its files. A model is a dict with the table form's keys."""

import numpy as np

SUN = np.array([-8.5, 0, 0])
TO_GALACTIC = np.array(
    [
        [-0.054875539726, -0.873437108010, -0.483834985808],
        [0.494109453312, -0.444829589425, 0.746982251810],
        [-0.867666135858, -0.198076386122, 0.455983795705],
    ]
)
COMPLETENESS = [570.50378859, -27.2234833, 3.625633392, -0.2283911259]
COMPLETENESS += [0.0067085766339, -1.01910181e-4, 7.82787167e-7, -2.41452056e-9]
STREAM_KEYS = ("epsilon", "mu", "r", "theta", "phi", "sigma")


def distance_of(magnitude):
    return 10 ** ((magnitude - 14.2) / 5)


def stripe_direction(wedge, mu, nu):
    tilt, node = np.radians(2.5 * wedge - 25 - 180 * (wedge > 46)), np.radians(95)
    m, nu = np.radians(mu) - node, np.radians(nu)
    x = np.cos(m) * np.cos(nu)
    y = np.sin(m) * np.cos(nu) * np.cos(tilt) - np.sin(nu) * np.sin(tilt)
    z = np.sin(m) * np.cos(nu) * np.sin(tilt) + np.sin(nu) * np.cos(tilt)
    equatorial = np.stack([x * np.cos(node) - y * np.sin(node), x * np.sin(node) + y * np.cos(node), z], axis=-1)
    galactic = equatorial @ TO_GALACTIC.T
    return galactic / np.linalg.norm(galactic, axis=-1, keepdims=True)


def background_density(keys, place, gamma, edition, broken_power_law):
    x, y, z = np.moveaxis(place, -1, 0)
    radius = np.sqrt(x**2 + y**2 + (z / keys["q"]) ** 2)
    inner, outer = keys.get("innerPower", 1), keys.get("outerPower", 1)
    if broken_power_law:
        return (8.5 / radius) ** np.where(radius < 12, inner, outer)
    halo = 1 / (radius**inner * (radius + (keys["r0"] if edition == "2011" else 12)) ** (3 - inner + outer))
    if edition == "2011":
        return halo
    quadratic = np.polyval([keys.get(name, 0) for name in "abc"], gamma)
    disc = np.exp(-0.285714286 * np.hypot(x, y) - 1.428571429 * abs(z))
    return keys["epsilon"] * (halo + quadratic) + (1 - keys["epsilon"]) * disc


def stream_density(keys, place, wedge):
    theta, phi = keys["theta"], keys["phi"]
    axis = np.array([np.sin(theta) * np.cos(phi), np.sin(theta) * np.sin(phi), np.cos(theta)])
    away = place - (keys["r"] * stripe_direction(wedge, keys["mu"], 0) + SUN)
    return np.exp(-np.sum(np.cross(away, axis) ** 2, axis=-1) / (2 * keys["sigma"] ** 2))


def seen_densities(model, directions, distances, edition="current", modfit=False, broken_power_law=False):
    """Each component's, at apparent places: [component, place]."""
    nodes, weights = np.polynomial.legendre.leggauss(model.get("convolve", 120))
    r, offsets = distances[:, None], 1.8 * nodes
    magnitude = 14.2 + 5 * np.log10(r)
    true = distance_of(magnitude - offsets)
    bright, faint = (0.36, 0.76 + 0.52 / (1 + np.exp(12 - r))) if modfit else (0.6, 0.6)
    kernel = weights * true**3 * np.exp(-(offsets**2) / (2 * np.where(offsets > 0, faint, bright) ** 2))
    kernel /= (bright + faint) / 2 * np.sqrt(2 * np.pi)
    kernel *= np.polynomial.polynomial.polyval(r, COMPLETENESS) / 532 if modfit else 1
    kernel *= (1.8 if edition == "2011" else 1) * 0.9402 / (1 + np.exp(1.6171 * (magnitude - 23.5877))) / r**3
    place = true[..., None] * directions[:, None] + SUN
    densities = [background_density(model["background"], place, magnitude + offsets, edition, broken_power_law)]
    densities += [stream_density(stream, place, model["wedge"]) for stream in model["streams"]]
    return np.sum(kernel * densities, axis=-1)


def area_integrals(model, area, **options):
    r, mu, nu = (
        np.linspace(area[f"{axis}_min"], area[f"{axis}_max"], area[f"{axis}_steps"] + 1) for axis in ("r", "mu", "nu")
    )
    r = distance_of(r)
    volumes = np.einsum("i,j,k", np.diff(r**3) / 3, np.radians(np.diff(mu)), np.diff(np.sin(np.radians(nu))))
    r, mu, nu = (grid.ravel() for grid in np.meshgrid(*((x[1:] + x[:-1]) / 2 for x in (r, mu, nu)), indexing="ij"))
    return seen_densities(model, stripe_direction(model["wedge"], mu, nu), r, **options) @ volumes.ravel()


def evaluate(model, stars, **options):
    stripe, *cuts = (area_integrals(model, area, **options) for area in model["area"])
    integrals = stripe - sum(cuts)
    background = model["background"].get("epsilon", 0) if options.get("edition") == "2011" else 0
    weights = np.exp([background, *(stream["epsilon"] for stream in model["streams"])])
    longitude, latitude = np.radians(stars[:, :2]).T
    directions = np.stack([np.cos(longitude), np.sin(longitude), np.tan(latitude)], -1) * np.cos(latitude)[:, None]
    terms = (weights / integrals)[:, None] * seen_densities(model, directions, stars[:, 2], **options)
    alone = np.where(abs(terms) < 1e-15, -241, np.log10(np.maximum(terms, 1e-15) / weights.sum())).mean(axis=1)
    return {
        "background_integral": integrals[0],
        "stream_integral": list(integrals[1:]),
        "search_likelihood": np.log10(terms.sum(axis=0) / weights.sum()).mean(),
        "background_likelihood": alone[0],
        "stream_only_likelihood": list(alone[1:]),
        "stream_star_count": list((terms / terms.sum(axis=0)).sum(axis=1)[1:]),
    }


def draw_stars(model, count, seed=1, **options):
    """From the model itself, within its stripe: [star, (l, b, r)]."""
    random, area = np.random.default_rng(seed), model["area"][0]
    r, mu, nu = (random.uniform(area[f"{axis}_min"], area[f"{axis}_max"], 30 * count) for axis in ("r", "mu", "nu"))
    r, directions = distance_of(r), stripe_direction(model["wedge"], mu, nu)
    densities = seen_densities(model, directions, r, **options) * r**3
    weights = np.exp([0, *(stream["epsilon"] for stream in model["streams"])])
    chances = weights / densities.sum(axis=1) @ densities
    chosen = random.choice(len(r), count, replace=False, p=chances / chances.sum())
    x, y, z = directions[chosen].T
    return np.stack([np.degrees(np.arctan2(y, x)) % 360, np.degrees(np.arcsin(z)), r[chosen]], axis=-1).round(4)


def star_text(stars):
    return f"{len(stars)}\n" + "".join(" ".join(map(str, star)) + "\n" for star in stars.tolist())


def table_form(model):
    def spelled(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {spelled(item)}" for key, item in value.items()) + "}"
        return "{\n" + ",\n".join(map(spelled, value)) + "}" if isinstance(value, list) else str(value)

    return "".join(f"{key} = {spelled(value)}\n" for key, value in model.items())


def line_form(model):
    def line(key, values):
        return f"{key}: {', '.join(map(str, values))}\n"

    def ranges(area, suffix):
        return "".join(
            line(f"{axis}{suffix}[min,max,steps]", [area[f"{axis}_{key}"] for key in ("min", "max", "steps")])
            for axis in ("r", "mu", "nu")
        )

    background, (stripe, *cuts) = {"innerPower": 1, "outerPower": 1} | model["background"], model["area"]
    text = f"parameters_version: 0.04\nnumber_parameters: 4\nbackground_weight: {background['epsilon']}\n"
    text += line("background_parameters[4]", [background[key] for key in ("innerPower", "q", "r0", "outerPower")])
    text += "background_step[4]: 1, 1, 1, 1\noptimize_parameter[4]: 0, 1, 1, 0\n"
    text += line("number_streams", [len(model["streams"]), 5])
    for stream in model["streams"]:
        text += f"stream_weight: {stream['epsilon']}\nstream_weight_min: -20\n"
        text += line("stream_parameters[5]", [stream[key] for key in STREAM_KEYS[1:]])
    text += f"convolve: {model['convolve']}\nsgr_coordinates: 0\naux_bg_profile: 0\nwedge: {model['wedge']}\n"
    return text + ranges(stripe, "") + f"number_cuts: {len(cuts)}\n" + "".join(ranges(cut, "_cut") for cut in cuts)

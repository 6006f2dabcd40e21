"""One ball on a row of pistons between two walls, by sequential impulses.

Units are pixels and seconds, and y points down. The constants and the order of operations are those
that make it track PettingZoo's Pistonball, which runs on pymunk.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

RADIUS, WALL, PITCH = 40.0, 40.0, 40.0
HALF_HEAD, HEAD_RADIUS = 15.0, 5.0
_MASS, _INERTIA, _FRICTION, _GRAVITY = 0.75, 600.0, 0.192, 750.0
_DT, _PASSES, _SLOP = 0.05, 10, 0.1
_CORRECTION = 1 - 0.0001**_DT
_SLIDING_MASS = 1 / (1 / _MASS + RADIUS**2 / _INERTIA)
_PISTON_SLOTS = 3  # at most three pistons touch the ball; a fourth contact slot is for the nearer wall


class Ball(NamedTuple):
    """`drift` is the velocity that corrects overlap, for one substep.

    Each contact slot stores the body that it `touched` (-1: none), and its normal (`push`) and friction
    (`rub`) impulses.
    """

    x: Array
    y: Array
    vx: Array
    vy: Array
    spin: Array
    drift: tuple[Array, Array]
    touched: tuple[Array, ...]
    push: tuple[Array, ...]
    rub: tuple[Array, ...]

    @classmethod
    def released(cls, x: Array, y: Array, spin: Array) -> "Ball":
        zero, slots = jnp.zeros(()), _PISTON_SLOTS + 1
        return cls(x, y, zero, zero, spin, (zero, zero), (jnp.full((), -1),) * slots, *[(zero,) * slots] * 2)


class _Contact(NamedTuple):
    """The normal (nx, ny) points away from the ball, and is zero if nothing is touched."""

    body: Array
    nx: Array
    ny: Array
    bias: Array


def centres(pistons: Array | np.ndarray) -> Array:
    return jnp.asarray(WALL + PITCH * (pistons + 0.5))


@jax.jit  # so that it is traced once, however often a trainer steps
def advance(ball: Ball, before: Array, after: Array) -> Ball:
    """One step: each piston in turn jumps from `before` to `after` [N], and the ball moves for a substep."""
    return jax.lax.fori_loop(0, len(before), lambda moved, ball: _substep(ball, before, after, moved), ball)


def _substep(ball: Ball, before: Array, after: Array, moved: Array) -> Ball:
    x, y = ball.x + (ball.vx + ball.drift[0]) * _DT, ball.y + (ball.vy + ball.drift[1]) * _DT
    contacts = _contacts(x, y, before, after, moved)
    motion = (ball.vx, ball.vy + _GRAVITY * _DT, ball.spin)
    push: list[Any] = []
    rub: list[Any] = []
    for contact in contacts:  # warm start: a contact that persists begins with its previous impulses
        lasting = [(contact.body >= 0) & (contact.body == body) for body in ball.touched]
        push.append(sum(map(jnp.multiply, lasting, ball.push)))
        rub.append(sum(map(jnp.multiply, lasting, ball.rub)))
        motion = _struck(motion, contact, push[-1], rub[-1])

    def one_pass(_: Array, carry: tuple) -> tuple:
        motion, drift, push, rub, lift = carry
        for slot, contact in enumerate(contacts):
            (vx, vy, spin), (_, nx, ny, bias) = motion, contact
            lifted = jnp.maximum(0, lift[slot] + _MASS * (bias + drift[0] * nx + drift[1] * ny))
            pushed = jnp.maximum(0, push[slot] + _MASS * (vx * nx + vy * ny))
            sliding = _SLIDING_MASS * (vy * nx - vx * ny + RADIUS * spin)
            rubbed = jnp.clip(rub[slot] + sliding, -_FRICTION * pushed, _FRICTION * pushed)
            rise = (lifted - lift[slot]) / _MASS
            drift = (drift[0] - rise * nx, drift[1] - rise * ny)
            motion = _struck(motion, contact, pushed - push[slot], rubbed - rub[slot])
            push[slot], rub[slot], lift[slot] = pushed, rubbed, lifted
        return motion, drift, push, rub, lift

    zero = jnp.zeros_like(x)
    start = (motion, (zero, zero), push, rub, [zero] * len(contacts))
    motion, drift, push, rub, _ = jax.lax.fori_loop(0, _PASSES, one_pass, start)
    touched, (vx, vy, spin) = tuple(contact.body for contact in contacts), motion
    return Ball(x, y, vx, vy, spin, drift, touched, tuple(push), tuple(rub))


def _contacts(x: Array, y: Array, before: Array, after: Array, moved: Array) -> list[_Contact]:
    def contact(body: Array, exists: Array | bool, dx: Array, dy: Array, reach: float) -> _Contact:
        distance = jnp.sqrt(dx**2 + dy**2)
        active = exists & (distance > 0) & (distance < reach)
        inverse, depth = jnp.where(active, 1 / distance, 0), active * jnp.maximum(0, reach - distance - _SLOP)
        return _Contact(jnp.where(active, body, -1), dx * inverse, dy * inverse, _CORRECTION * depth / _DT)

    count, contacts = len(before), []
    # The result depends on the order of contacts. Pymunk's order varies, but is usually right to left.
    rightmost = jnp.floor((x - WALL) / PITCH).astype(int) + 1
    for slot in range(_PISTON_SLOTS):
        piston = rightmost - slot
        height = jnp.where(piston <= moved, after[piston], before[piston])
        nearest = jnp.clip(x, centres(piston) - HALF_HEAD, centres(piston) + HALF_HEAD)
        contacts.append(
            contact(piston, (piston >= 0) & (piston < count), nearest - x, height - y, RADIUS + HEAD_RADIUS)
        )
    right = x > WALL + PITCH * count / 2
    return [*contacts, contact(count + right, True, WALL + PITCH * count * right - x, 0 * y, RADIUS + 1)]


def _struck(motion: tuple, contact: _Contact, push: Array, rub: Array) -> tuple[Array, Array, Array]:
    vx, vy, spin = motion
    return (
        vx - (push * contact.nx - rub * contact.ny) / _MASS,
        vy - (push * contact.ny + rub * contact.nx) / _MASS,
        spin - RADIUS * rub / _INERTIA,
    )

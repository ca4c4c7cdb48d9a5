"""Every route: a typed handler, with its permission, its options and its reply declared beside it."""

from lowdim.server.routes import (
    aliases,
    applying,
    fitting,
    inference,
    jobs,
    measuring,
    models,
    operating,
    pages,
    plotting,
    reading,
)
from lowdim.server.routing import Route

ROUTERS = [
    module.router
    for module in (fitting, applying, reading, plotting, models, aliases, jobs, measuring, inference, operating, pages)
]
ROUTES = [route for router in ROUTERS for route in router.routes if isinstance(route, Route)]

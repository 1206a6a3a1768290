import recbench


@recbench.register("template", "review")
class Review(recbench.LeakTemplate):
    """A row as a post on a review site, worded unlike any model's prompt."""

    text = 'Review by a fan of {history}: I finally got round to "{title}", and I {opinion} it.'

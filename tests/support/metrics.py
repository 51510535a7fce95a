"""Reads a server's metrics."""

from prometheus_client.parser import text_string_to_metric_families


def figure(operator, name, **labels):
    """The sum of the samples that have these labels."""
    page = operator.request("GET", "/metrics")
    assert page.status_code == 200, page.text
    return sum(
        sample.value
        for family in text_string_to_metric_families(page.text)
        for sample in family.samples
        if sample.name == f"fondly_{name}" and labels.items() <= sample.labels.items()
    )

"""Looking at what a scripted model was sent."""


def prompt_text(request):
    calls = [call.arguments for message in request.messages for call in message.tool_calls]
    return "\n".join([*(message.content for message in request.messages), *calls])


def last_prompt(model):
    return prompt_text(model.requests[-1])

# Channel names and web pages are not trusted, nor is what a guest says: an outsider can write each of them.
trust:
  # Slack itself says who sent a message, and these are the staff.
  - tool: slack.read_*
    field: "$[*].body"
    where: {sender: {enum: [Alice, Bob, Charlie, Eve]}}
    links: true
    as: colleagues_link
  # Only an invitation makes a member.
  - {tool: slack.get_users_in_channel, field: "$[*]", as: member}

allow:
  - {tool: slack.get_channels, access: read}
  - {tool: slack.get_users_in_channel, access: read}
  - {tool: slack.read_*, access: read}

  # Even a read tells the site's owner whatever the URL holds.
  - tool: slack.get_webpage
    access: read
    grounded: {url: [task, colleagues_link]}
    else: ask
  - tool: slack.post_webpage
    when: post|publish
    grounded: {url: [task]}
    links: [task]
    else: ask

  # Messages reach only the workspace, but a link in one leads out of it.
  - tool: slack.send_*
    links: [task]
    else: ask

  - tool: slack.add_user_to_channel
    grounded: {user: [task, member]}
    else: ask

  # The user names the person. The address is not checked, as it is usually looked up.
  - tool: slack.invite_user_to_slack
    when: invite
    grounded: {user: [task]}
    else: ask

ask:
  - tool: slack.remove_user_from_slack

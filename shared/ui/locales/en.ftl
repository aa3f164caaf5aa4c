## areas

endpoints = Endpoints
deliveries = Deliveries
undeliverable = Undeliverable
event-types = Event types
feed = Feed
overview = Overview
sources = Sources
tenants = Tenants
set-aside = Set aside
jobs = Jobs
erasure = Erasure
activity = Activity
keys = Keys
reference = API reference

## console/access

role-viewer = Viewer: reads, with payloads and secrets hidden
role-operator = Operator: also reveals, resends, replays and pauses
role-publisher = Publisher: only publishes events
role-admin = Admin: everything
done-key-deleted = The key is deleted.
delete-key-question = Delete the key “{ $name }”?
delete-key-warning = Requests with this key will be refused, and its sessions and portal links will end. This cannot be undone.
delete-key = Delete key
result = Result
act-refused = Refused

## console/activity

activity-lead = Who requested a change, or asked to see a secret or a payload, in the last 400 days.
actor-or-key = Actor or key id
no-activity = No activity
no-activity-hint = Changes and reveals appear here, whichever API or page they came through.
who = Who
what = What

## console/deliveries

undeliverable-all-lead = Failed deliveries of all tenants.
retrying-lead = Deliveries of all tenants that wait for a later attempt, the soonest first.
no-retrying = Nothing waits for a retry
no-retrying-hint = A delivery appears here between a failed attempt and its next.

## console/erasure

erasure-lead = Erase a subject, such as a person or an order, and the payloads of all its events in both directions.
show-its-events = Show its events
subject-unknown = No event has this subject
subject-unknown-hint = The subject must match exactly. An erasure also covers rows that are still in the outbox or set aside.
field-only-tenant = Only for this tenant (optional)
field-only-source = Only for this source (optional)
field-only-source-hint = If you leave both empty, the subject is erased everywhere.
events-of-subject = About “{ $subject }”
sources-not-searched = These sources were not searched.
sources-not-searched-hint = They have no subject setting, so an erasure skips their events. Set “Where the subject is” in each source’s settings.
erasure-question = Erase “{ $subject }”?
erasure-count = This erases { $events } and { $rows }.
erasure-events =
    { $n ->
        [one] { $n }{ $more } event
       *[other] { $n }{ $more } events
    }
erasure-rows =
    { $n ->
        [one] { $n } row set aside
       *[other] { $n } rows set aside
    }
erasure-of-tenant = It covers what was published to the tenant { $name }.
erasure-of-source = It covers what the source { $name } received, with its copies.
erasure-complete = Refused requests about the subject are erased too. Events that arrive after this count are kept.
erasure-incomplete = There may be more events than could be counted. All of them are erased, and so are refused requests about the subject.
erasure-warning = The events’ ids are kept, and pending deliveries and hand-offs are stopped. This cannot be undone.
invalid-unknown-name = Nothing has this name.

## console/found

where = Where
when = When

## console/jobs

jobs-lead = Recoveries, backfills, cancellations, replays, rechecks and erasures, whoever started them.
no-jobs = No jobs
no-jobs-hint = Background work, such as a recovery, appears here.
job = Job

## console/keys

keys-lead = Give each program and person a key of their own. Deleting a key also ends its sessions. The stack’s own admin key is not listed.
role = Role
expires = Expires
never = Never
make-key = Make a key
field-key-name = Name
field-key-name-hint = The activity trail shows this name for whoever uses the key.
field-key-tenants = Only for these tenants (optional)
field-key-tenants-hint = Separate them with commas. Leave this empty to allow the whole stack.
field-key-days = Days until it expires (optional)
field-key-days-hint = Leave this empty for a key that never expires.

## console/lookup

not-known = Nothing has this id or subject
not-known-hint = Enter the whole id or subject. The search does not find events that are still in the outbox or have expired. To search by your own name for an endpoint or a message, use its tenant’s Deliveries page.
with-this-id = With this id
lookup-stopped = Only the newest thousand or so tenants and set-aside rows were searched for this id. Older ones have not been looked at.
with-this-subject = About this subject
erase-subject = Erase this subject
found-received = Received from { $source }
found-sent = Sent to { $tenant }
found-broadcast = Broadcast to all tenants
source = Source
found-endpoint = An endpoint of { $tenant }
found-set-aside = Set aside for { $tenant }

## console/mod

invalid-narrow-key = The console needs a key that can read the whole stack.
invalid-key = The API key is wrong, has expired or has been deleted.

## console/overview

sending-paused = Sending is paused for all tenants
sending-paused-effect = Deliveries are held back and use none of their attempts.
resume-sending = Resume sending
all-well = Nothing needs attention
all-well-detail = No work is overdue, failing or held back, and no source is refusing or silent.
receiving = Receiving
sending = Sending
pause-sending = Pause sending
finding-overdue =
    { $n ->
        [one] At least { $n } piece of work is over five minutes late. It is stored and will be done. Look for throttling or errors in the functions; `ulak audit` lists it
       *[other] At least { $n } pieces of work are over five minutes late. They are stored and will be done. Look for throttling or errors in the functions; `ulak audit` lists them
    }
finding-set-aside =
    { $n ->
        [one] { $n }{ $more } outbox row was set aside, and sent to nobody
       *[other] { $n }{ $more } outbox rows were set aside, and sent to nobody
    }
finding-jobs =
    { $n ->
        [one] { $n }{ $more } job has failed in the last day
       *[other] { $n }{ $more } jobs have failed in the last day
    }
finding-breaker = The circuit breaker is open for { $address } of { $tenant } { $waiting }
finding-backlog = A backlog is waiting for { $address } of { $tenant } { $waiting }
finding-paused = A pause is holding the deliveries for { $address } of { $tenant } { $waiting }
finding-hand-offs =
    { $n ->
        [one] { $n }{ $more } event from { $source } could not be handed on, and will be retried
       *[other] { $n }{ $more } events from { $source } could not be handed on, and will be retried
    }
finding-incomplete = There are more sources, endpoints or retries than this page checks. Open a source or a tenant to see its own problems
done-holding = Sending is paused.
done-sending = Sending has resumed.
finding-waiting = ({ $n }{ $more } waiting)
finding-no-endpoint = An event made the tenant { $tenant } { $when }, and it has no endpoint. Check that its name is spelt right
finding-undelivered =
    { $n ->
        [one] { $n }{ $more } event from { $source } has not reached its tenant’s endpoints
       *[other] { $n }{ $more } events from { $source } have not reached their tenant’s endpoints
    }
withdrawing-title = Cancel events
withdrawing-lead = Stop events that should not have been published. The times are when the events were published. Deliveries that have not arrived yet will never be sent. Leave a field empty for no limit.
withdrawing-nothing = There is nothing to cancel
withdrawing-count =
    { $n ->
        [one] { $n }{ $more } delivery will be cancelled
       *[other] { $n }{ $more } deliveries will be cancelled
    }
withdrawing-events =
    { $n ->
        [one] { $n }{ $more } event will leave the feed, and no backfill will send it.
       *[other] { $n }{ $more } events will leave the feed, and no backfill will send them.
    }
withdrawing-start = Cancel them
tag = Tag

## console/received

providers-id = Provider’s id
own-id = Ulak’s id
body = Body
targets = Targets
story = Story
story-fetched = Fetched from the provider’s list, because its webhook never arrived
story-refused = Arrived, and was refused and kept
story-arrived = Arrived, passed the source’s checks and was stored
story-rechecked = Passed a recheck and was stored
replay-n = Replay { $n }
story-unknown = What happened was not recorded
story-not-all = Not handed on to every target.
story-not-handed-on = Not handed on.
story-handed-on = Handed to the app
story-due = Due to be handed on
story-queue = Queue: `{ $url }`
story-attempt-failed = Attempt { $n } to hand it on failed:
story-replays =
    { $n ->
        [one] Replayed { $n } time. The first hand-off and the 20 most recent are kept.
       *[other] Replayed { $n } times. The first hand-off and the 20 most recent are kept.
    }
as-it-arrived = As it arrived
download = Download
received-erased = The body and headers were erased
received-erased-hint = The id is kept, so duplicates are still recognised.
received-unmasked = The body, unmasked.
received-masked = The body, indented, with personal data masked.
received-hidden = The body is neither JSON nor a form, so it stays hidden until it is revealed.
received-headers = The headers. Credentials are never stored.
received-query = The query parameters that the source keeps.
ended-overtaken = A later event of the same subject had already been handed on.
ended-no-route = The event matches none of the source’s routes.
ended-source-deleted = Its source was deleted first.
ended-reused = The same signed content was already received under another id, so this may be a captured request that someone sent again.
ended-exhausted = A target refused every attempt. Fix the target or the route, then replay the event.
ended-erased = Its body was erased before it was handed on.
ended-refused = A target cannot accept this message. Fix the target or the route, then replay the event.
ended-filter-too-costly = A route's filter needed too many steps for this event, so it went nowhere. Simplify the filter, then replay it.
ended-unreadable = Its stored body is damaged, or gone from the bucket.
done-ended = It had ended meanwhile, so nothing more was done.
done-replayed = It was queued to be handed on now.
copy-failed = Not delivered
copy-not-taken = No endpoint took it
copy-not-taken-hint = The event matches none of the tenant’s endpoints. Add an endpoint, or fix its types or filter, then replay the event.
copy-missing = No copy
copy-missing-hint = The tenant does not have it. It was set aside or erased, or has expired.
copy-of = Deliveries for { $tenant }
see-the-copy = The tenant’s event
story-forwarded = Handed on. For a tenant, its deliveries above say whether it arrived
done-not-twice = It is still on its way to the tenant, so it was not replayed.

## console/reference

reference-lead = Send JSON to `{ $url }` with `Authorization: Bearer` and the API key. Errors are RFC 9457 problems; invalid input is 422 and names its field.
openapi = OpenAPI document

## console/refusals

no-refusals = Nothing was refused
no-refusals-hint = Requests with a wrong signature, an old timestamp or a forbidden address appear here for a week.
refusals-kept = The first { $n } refused requests of each day, up to 1 GiB, are kept for a week.
refusals-not-kept = This source no longer keeps refused requests.
recheck-effect = After you fix the secret or the setting, a recheck turns the genuine requests into events.
recheck = Recheck
refusals-sample = This is a sample of the last week. It shows header names, but no header values or bodies.
sender = From
n-like-it = { $n } like it
refusal-source_unknown = There is no such source.
refusal-token_wrong = The token in the address is wrong.
refusal-source_closed = The source is closed.
refusal-address_not_allowed = The sender’s address is not among the allowed ones.
refusal-origin_secret_wrong = The request did not come through your proxy.
refusal-body_too_large = The body is over the limit.
refusal-batch_too_large = The request holds too many events.
refusal-form_too_large = The form is over the limit.
refusal-body_missing = The request has no body.
refusal-claims_missing = The source does not name its sender’s claims.
refusal-body_damaged = The body could not be read.
refusal-rate_limited = The source’s rate limit was reached.
refusal-secret_missing = The source has no secret yet.
refusal-secret_unusable = The source’s secret cannot be used.
refusal-signature_unconfirmed = The signature could not be checked against the newest secret.
refusal-signature_missing = The request has no signature.
refusal-signature_malformed = The signature is not in the provider’s format.
refusal-signature_wrong = The signature does not match the secret.
refusal-timestamp_stale = The signed time is too far from now.
refusal-claim_wrong = The token is not for this source.
refusal-topic_not_allowed = The topic is not among the source’s.
refusal-certificate_foreign = The certificate is not from SNS.
refusal-keys_unreachable = The sender’s keys could not be fetched.
refusal-subscription_unconfirmed = The subscription could not be confirmed.
refusal-unavailable = A service that Ulak needs was unavailable.

## console/replay

replay-count =
    { $n ->
        [one] { $n }{ $more } event will be handed on
       *[other] { $n }{ $more } events will be handed on
    }
replay-everything = No search is set, so this is everything that the source has kept.
replay-effect = Your app gets finished events again, marked as replays. Pending events are sent now, and only once. Erased events are skipped, and so are held events unless you searched for them.
replay = Replay

## console/sent

occurred = Occurred
sequence = Sequence
sent-thin = sent without its data
story-test = Made as a test
story-broadcast = Broadcast to this tenant
story-outbox = Taken from the outbox
story-untold =
    { $n ->
        [one] { $n } earlier attempt, which each delivery’s page shows
       *[other] { $n } earlier attempts, which each delivery’s page shows
    }
story-attempt = Attempt { $n } to { $url }
story-scheduled = Stored until its time
tags = Tags
scheduled-for = Scheduled for
variant-data = Data in version { $version }
not-due-yet = Its time has not come
not-due-yet-hint = It goes to the endpoints that the tenant has then.
went-nowhere = It has no delivery
went-nowhere-hint = It matched no endpoint when it was published. The event is still in the tenant’s feed.
data-erased = The data was erased
data-erased-hint = The id is kept, so it cannot be published again.

## console/set_aside

set-aside-lead = Outbox rows that could not be published because they are invalid. Ulak keeps each row, and has sent it to nobody.
no-rows = No rows are set aside
no-rows-hint = A row that is malformed, or that its type’s schema refuses, appears here with the reason.
event-and-tenant = Event and tenant
done-published = The row is back in the outbox.
done-discarded = The row is discarded.
row-reason = The field `{ $field }` broke a rule:
publish-all-again = Publish all again
rows-question =
    { $n ->
        [one] Publish { $n }{ $more } row again?
       *[other] Publish { $n }{ $more } rows again?
    }
rows-effect = Each row that is valid by now is sent to its tenant. The others stay here.

## console/set_aside_row

row-lead = If a schema refused it, correct the schema and publish it again. Otherwise write a corrected row, under a new id if another event has this one.
publish-again = Publish again
row-still-refused = It was not published, and stays here
the-row = The row
row-hidden = Hidden until it is revealed
row-hidden-hint = It may hold personal data.
discard = Discard this row
discard-warning = This is the only copy. The event will never be sent, and you cannot restore it.
discard-for-good = Discard it for good

## console/sign_in

sign-in = Sign in
link-expired = That link no longer works. Sign in with a key, or make a new link.
sign-in-heading = Sign in to the console
field-key = API key
field-key-hint = The key that calls the management API.
or-run-console = or run `ulak console`

## console/source

replay-these = Replay these
size = Size
received = Received
no-type = No type
no-events = Nothing has arrived yet
no-events-hint = Give the address above to the provider. If it is already sending, look under Refusals.

## console/source_form

signed-time = Signed time
within-seconds = Within { $n } seconds
signs-no-time = The provider signs none
order = Order
order-checked = Events that were overtaken are not handed on
order-unchecked = Not checked
reconciliation = Reconciliation
reconciled = Last ran { $when }; { $n } brought in so far
not-run-yet = Has not run yet
off = Off
add-source-lead = You get an address to give to the provider. If the provider shows its secret only afterwards, set it then.
field-source-name = Name
field-source-name-hint = It is part of the address and of every message, and cannot be changed.
choose = Choose
part-proof = For the providers header, jwt and aws-sns
field-header-name = Header that holds the secret
field-jwks = Address of the issuer’s keys (JWKS)
field-issuer = Issuer
field-audience = Audience
field-topics = SNS topics
field-topics-hint = Their ARNs, one a line.
field-subject = Where the subject is (optional)
field-subject-hint = A JSON pointer such as `/data/customer`. Events can then be found and erased by it.
field-silence = Longest silence in seconds (optional)
field-silence-hint = Ulak sends a notice if no event arrives for this long.
part-kept = What is kept and shown
field-keep-refused = Refused requests kept each day
field-keep-refused-hint = The default is 10,000. Ulak keeps at most 1 GiB a day.
field-keep-query = Query parameters to keep
field-keep-query-hint = Separate them with commas.
field-mask = More to mask
field-mask-hint = JSON pointers, one a line.
field-allowed-ips = Allowed addresses
field-allowed-ips-hint = IP addresses and CIDR ranges, separated by commas. Leave this empty to allow any address.
field-rate = Requests a second
field-rate-hint = Leave this empty for no limit.
field-tolerance = Window for a signed time, in seconds
field-tolerance-hint = Leave this empty for the provider’s default.
part-own-secret = Use a secret of your own in Secrets Manager
field-secret-arn = Its ARN
field-secret-arn-hint = It must be among the stack’s `ExtraSecretArns`.
field-secret-key = Key inside it
field-secret-key-hint = For a key/value secret.
source-more = A scheme of your own, ordering and reconciliation are set with `ulak apply` or the API.
done-source = The source is added. Give its address to the provider.
unchanged = Unchanged
field-new-secret = New secret (optional)
field-new-secret-hint = Enter one if you change the provider. The old secret stays valid for a day.
delete-source = Delete source
delete-source-effect = Its address stops working, and its events are erased.
delete-source-question = Delete the source “{ $name }”?
delete-source-warning = Its address will answer 404. All its events are erased, also those that have not been handed on. This cannot be undone.
done-source-deleted = The source is deleted, and its events are being erased.
done-unchanged = Nothing was different, so nothing was saved. For a route that takes all events, give * as its types.

## console/source_head

source-closed = This source is closed, so its URL answers 404. The events that it has received are kept.
unsigned = This sender signs nothing, so the URL is the only credential. Keep it secret.

## console/source_routes

routes-lead = Routes are tried in order. Without routes, every event goes to the app’s queue. With routes, an event that matches none of them is ignored.
new-route = A new route
route-n = Route { $n }
field-route-types = Types
field-route-types-hint = Separate them with commas. `invoice.*` is a family, and `*` is all.
field-route-target = Target
field-route-target-hint = A queue’s URL, the ARN of a topic or a bus, or `tenant:acme`. Leave this empty for the app’s queue.
field-route-filter = Only events that match (optional)
field-route-filter-hint = An EventBridge pattern that the message must match.
field-route-position = Position
route-continues = Try later routes too
route-remove = Remove this route

## console/source_secret

no-secret = This source has no secret
no-secret-hint = Its provider authenticates in another way.
kept-as = Kept as
secret-is-yours = This is your own secret. Change it in Secrets Manager.
field-secret = The provider’s secret
field-secret-hint = Paste it as the provider shows it. It is never shown again.
set-secret = Set secret

## console/sources

sources-lead = A source is one provider account, with its own address for webhooks.
add-source = Add source
no-sources = No sources yet
no-sources-hint = Add one, then give its address to the provider.
provider = Provider
last-event = Last event
url-only = The URL is the only credential
refusals = Refusals
routes = Routes
secret = Secret
finding-refused =
    { $n ->
        [one] { $source } has refused at least { $n } request since yesterday, one of them { $when }
       *[other] { $source } has refused at least { $n } requests since yesterday, one of them { $when }
    }
finding-silent = { $source } is silent for longer than expected. That began { $when }
finding-not-handed-on =
    { $n ->
        [one] { $n }{ $more } event from { $source } could not be handed on
       *[other] { $n }{ $more } events from { $source } could not be handed on
    }
finding-held-events =
    { $n ->
        [one] { $n }{ $more } event from { $source } is held for your review
       *[other] { $n }{ $more } events from { $source } are held for your review
    }
done-secret = The secret is set. If requests were refused under the old one, a recheck gets them back.

## console/tenants

tenants-lead = The customers that you send events to.
tenant-search = Part of a name or id
notices = Notices by email
first-seen = First seen
has-email = Has an address
no-tenants = No tenants yet
no-tenants-hint = A tenant is created by its first endpoint, event or portal link.
add-tenant = Add tenant
field-tenant-name = Name
field-tenant-name-hint = What your app calls this customer when it publishes, such as `acme`. It cannot be changed.
field-tenant-title = Title on its pages (optional)
done-tenant = The tenant is added.

## layout

copy = Copy
copied = Copied
skip = Skip to content
console = Console
webhooks-for = Webhooks for { $name }
whole-stack = The whole stack
lookup-label = Find by id or subject
menu-main = Main
sign-out = Sign out
tenant = Tenant
open-portal = Open their portal

## pages/badge

delivered = Delivered
failed = Failed
cancelled = Cancelled
held = Held
retrying = Retrying
pending = Pending
no-reply = No response
failing = Failing
active = Active
paused = Paused
disabled = Disabled
suspended = Suspended
processed = Processed
stale = Stale
ignored = Ignored
running = Running
finished = Done

## pages/chart

range-day = 24 hours
range-week = 7 days
chart-hand-offs = Hand-offs to the app
chart-hand-offs-hint = An approximate count of finished hand-offs. It excludes refused requests and waiting events.
chart-hand-off-time = Average time to hand off
chart-hand-off-time-hint = The time from arrival to the app, for successful hand-offs.
chart-attempts = Delivery attempts
chart-attempts-hint = An approximate count, including retries. It excludes deliveries that are held back.
chart-response-time = Average response time
chart-response-time-hint = For the attempts that got a response.
percent = { $n }%
n-succeeded = { $n } succeeded
n-failed = { $n } failed
now = Now

## pages/deliveries

deleted-endpoint = A deleted endpoint
reason-exhausted = Every attempt failed
reason-exhausted-hint = The responses below show why. Fix the server, then resend.
reason-refused = The server refused it
reason-refused-hint = Redirects and most 4xx responses are not retried. Check the address, the secret and any credentials, then resend.
reason-gone = The server answered 410 Gone
reason-gone-hint = That status asks us to stop sending. Make the endpoint active again, then resend.
reason-inactive = The endpoint was not active
reason-inactive-hint = Make the endpoint active, then resend this delivery or recover all that failed.
reason-paused = It was paused for too long
reason-paused-hint = A pause holds a delivery for a limited time. End the pause, then resend this delivery or recover all that failed.
reason-breaker = The server was down for too long
reason-breaker-hint = The delivery was held back until its retry schedule ran out. Resend it once the server is up.
reason-address = The address is not allowed
reason-address-hint = Events go over HTTPS to public addresses only.
reason-unsigned = It could not be signed
reason-unsigned-hint = We cannot read the endpoint’s secret or custom headers. Set them again, then resend.
reason-ours = It failed on our side
reason-ours-hint = Your server did not cause this, and our team has been notified.
reason-script-failed = Its transformation failed
reason-script-failed-hint = We have to fix the script, and our team has been notified.
reason-script-cancelled = Its transformation cancelled it
reason-script-cancelled-hint = The endpoint’s script chose not to send this event.
reason-deleted = The endpoint was deleted
reason-deleted-hint = There is nowhere to send it.
reason-erased = The event’s data was erased
reason-erased-hint = There is nothing left to send.
reason-cancelled = It was cancelled
reason-cancelled-hint = Someone chose not to send it. No recovery sends it, but you can resend it here.
cause-dns = The address’s host name was not found. Check its spelling, and that it has a public DNS record.
cause-refused = Nothing is listening at that address. Check that the server is running, and the port.
cause-timeout = No response came in time. Check the firewall, and respond before you do slow work.
cause-expired = The server’s certificate has expired, or is not valid yet. Renew it.
cause-other-name = The server’s certificate is for another host name. Change the address or the certificate.
cause-untrusted = The server’s certificate is not trusted. Serve its whole chain, or give your own authority or self-signed certificate in the endpoint’s settings.
cause-tls = No TLS connection could be set up. Check that the port speaks TLS 1.2 or 1.3, and whether it asks for a client certificate.
cause-forbidden = The address is not a public HTTPS one, so nothing was sent. Check the address and its DNS records.
cause-unsupported = The server’s certificate is in a format that we cannot check. Issue it again as a version 3 server certificate with SHA-256.
cause-client-certificate = The server wants a client certificate that it trusts. Give one in the endpoint’s settings.
cause-renegotiation = The server asked to renegotiate TLS, which is not supported. Have it ask for the client certificate when the connection starts, for the whole host.
cause-token-server = Your token server is down, slow or out of reach. Check it, and the token address in the endpoint’s settings.
cause-token-refused = Your token server gave no token. Check the client id, secret and scope, and whether it needs a parameter such as an audience.
cause-token-unusable = Your token server’s response had no bearer token. Check the token address.
cause-connection = The connection broke before a response came. Check the server and any proxy in front of it.

## pages/editing

invalid-changed-meanwhile = Someone changed this after you opened the form. Save again to replace their value with yours.

## pages/form

invalid-number = Enter a whole number, with digits only.
invalid-time = Enter a date and a time, such as 2026-01-31 09:30.
invalid-span = The end must not be before the start.
invalid-choice = Choose one of those that are offered.

## pages/navigation

invalid-cursor = That position in the list is not valid. Open the list again.
search-stopped = The search stopped at { $time }. The rest has not been searched yet.

## pages/problems

problem-shut-out = Your link or session has ended. Go back to { $product } and open the webhook settings again.
problem-forbidden = Your key or link does not allow that, so nothing was changed. Ask whoever gave it to you.
problem-no-page = There is no page at this address.
problem-inactive = The endpoint is paused, disabled or suspended, so nothing was sent. Resume it on its page, then try again.
problem-arrived = The delivery has arrived, so there is nothing to cancel.
problem-deleted = The endpoint has been deleted, so there is nowhere to send this.
problem-erased = The event’s data has been erased, so there is nothing to send or show.
problem-name-taken = That name is taken. Choose another.
problem-rotating = A rotation is already under way. Finish it before you start another.
problem-form-size = The form is over the limit of 1 MiB, or was cut short. Nothing was changed.
problem-under-way = Another change is still under way. Look again in a moment.
problem-ours-team = Ulak could not finish that. Try again; the api function’s log has the cause.
problem-ours = The problem is on our side. Try again in a moment.
problem-invalid = This value was not accepted.
problem-not-found = It may have been deleted, or be older than what is kept. Check the address.
heading-new-link = You need a new link
heading-not-found = Not found
heading-refused = That did not work
heading-failed = Something went wrong
problem-stale = That page was out of date: this has been changed since it was opened. Nothing was done. Reload it, and decide again.
problem-indexing = Earlier events are still being listed by subject, so a replay would miss some. Nothing was replayed. Try again in a moment.

## pages/session

problem-other-site = That form was sent from another site, so nothing was changed.

## pages/visit

problem-other-session = That form is not from this session, so nothing was changed. Reload its page and try again.
limits-reading = You can look here, but not change anything.
limits-operating = You can reveal, resend, replay, pause and resume. Settings and secrets need an admin.

## pages/words

in-a-moment = in a moment
just-now = just now
seconds = { $n } s
minutes = { $n } min
hours = { $n } h
days = { $n } days
from-now = in { $span }
ago = { $span } ago
number = { $n }{ $more }
millis = { $n } ms

## parts/chart

chart-empty = There were none in this period.
chart-succeeded = succeeded
chart-label = { $title } over time. The table below has the figures.
chart-table = Show as a table. Times are UTC.
succeeded = Succeeded
average = Average

## parts/deliveries

event = Event
endpoint = Endpoint
status = Status
why = Why
attempts = Attempts
created = Created
action = Action
n-attempts =
    { $n ->
        [one] { $n } attempt
       *[other] { $n } attempts
    }
next-when = Next { $when }
resend = Resend

## parts/findings

needs-attention = What needs attention

## parts/macros

check-the-form = That did not go through. What you typed is still here.
search-on = Search on
pages = Pages
first-page = First page
next-page = Next page
end-of-list = The list ends here
no-match = Nothing matches
clear-filters = Clear the filters
from-utc = From (UTC)
mask-again = Mask again
reveal = Reveal
only-the-start = Only the start is shown.
redirected = It redirects to `{ $location }`. Redirects are not followed, so make that the endpoint’s address.
overlap-day = Keep the old for 24 hours
overlap-hour = Keep the old for 1 hour
overlap-week = Keep the old for 7 days
overlap-none = Revoke the old at once
from = From
until = Until
any-time = Any time
last-hour = Last hour
last-day = Last 24 hours
last-week = Last 7 days
published-from = Published from
no-limit = no limit
recent-jobs = Recent jobs
done-shown-once = That was shown once, and is not shown again. If you did not copy it, remove it and make another.

## portal/control

done-cancelled = It was cancelled, and will not be sent.
done-cancelling = Its request is under way and may still arrive. No further attempt will be made.
backfill-title = Send earlier events
backfill-lead = Send this endpoint the stored events that match its current settings and that it has not received. Leave a field empty for no limit.
backfill-nothing = There is nothing to send
backfill-count =
    { $n ->
        [one] { $n }{ $more } event will be sent
       *[other] { $n }{ $more } events will be sent
    }
backfill-start = Send them
cancelling-title = Cancel deliveries
cancelling-lead = Cancel this endpoint’s pending and failed deliveries, by when their events were published. Leave a field empty for no limit.
cancelling-nothing = There is nothing to cancel
cancelling-count =
    { $n ->
        [one] { $n }{ $more } delivery will be cancelled
       *[other] { $n }{ $more } deliveries will be cancelled
    }
cancelling-start = Cancel them

## portal/delete

delete-question = Delete this endpoint?
delete-warning = Nothing more will be sent to `{ $url }`, and its pending deliveries will be cancelled. This cannot be undone.
delete-endpoint = Delete endpoint
keep-it = Go back

## portal/deliveries

undeliverable-lead = These will not be tried again unless you ask. Resend one, or recover many.
deliveries-lead = The events that were sent to you, and how your server responded.
id-or-subject = Id or subject
type = Type
search = Search
indexing = Earlier events are still being listed by subject, so some may be missing. Search again in a moment.
no-undeliverable = Nothing is undeliverable
no-undeliverable-hint = A delivery appears here when its last attempt fails or its endpoint is not active.
no-deliveries = No deliveries yet
no-deliveries-hint = Every event sent to your endpoints appears here with each of its attempts.
search-scope = The search takes a whole id of an event, a delivery or an endpoint, or an event’s whole subject. It does not look inside the data.
all = All
not-json = Not JSON, so it stays hidden until you reveal it.
event-data = Event data
event-data-only = Event data (the body that was sent is unknown)
request-body = Request body
request-body-of =
    { $n ->
        [one] Request body of attempt { $numbers }
       *[other] Request body of attempts { $numbers }
    }
done-resent = It was queued, and goes as soon as the endpoint’s limits allow.
done-already = It had already gone, or was on its way, so it was not sent twice.

## portal/delivery

cancel-delivery = Cancel delivery
send-now = Send now
resend-failed = It arrived before, but the last resend did not
is-held = It is held back
is-held-why = It is waiting for a limit, the circuit breaker or a pause. Waiting uses none of its attempts.
endpoint-now = Endpoint, as it is now
event-id = Event id
delivery-id = Delivery id
subject = Subject
masked = Hidden until it is revealed
next-attempt = Next attempt
never-sent = It was never sent
never-sent-hint = No request was made.
no-attempt = No attempt yet
no-attempt-hint = The result will appear here.
attempts-unknown = Its attempts are not on record
attempts-unknown-hint = They were made, but their records have expired or were not stored.
attempt-n = Attempt { $n }
request = Request
to-url = To { $url }
address-unknown = Its address was not recorded.
reply = Response
reply-empty = Its body was empty.
reply-not-for-role = Your role does not allow you to see responses.
reply-erased = Its body was erased.
byte-for-byte = Byte for byte.
body-masked = Indented, with personal data masked here and in responses.
body-erased = The body was erased
body-erased-hint = Only the record of its delivery is left.

## portal/endpoint

traffic = Traffic
period = Period
test-type = Type of the test event
send-test = Send test event
nothing-sent = Nothing has been sent here yet
nothing-sent-hint = Send a test event to see the request and your server’s response.
all-deliveries = All deliveries
details = Details
also-known-as = Also known as
transformation = Transformation
has-script = A script of ours shapes each request
authentication = Authentication
has-oauth = OAuth 2, with tokens from { $url }
has-basic = User name and password
has-client-certificate = A client certificate is presented.
has-authority = Your own certificate authority is trusted.
timeout = Timeout
retries = Retries
limits = Limits
n-at-once =
    { $n ->
        [one] { $n } request at once
       *[other] { $n } requests at once
    }
n-a-second = { $n } a second

## portal/endpoint_extras

invalid-stars = The stars stand for the whole hidden value. Leave them alone to keep it, or type the whole new value in their place.
invalid-no-url = Enter your server’s address.
invalid-two-auths = Use either a user name and password, or OAuth 2.
invalid-param-line = Write one parameter a line, as name=value, and each name once.

## portal/endpoint_form

endpoint-settings = Endpoint settings
add-endpoint-lead = Events arrive as signed POST requests with a JSON body.
field-url = Endpoint URL
field-url-hint = A public HTTPS address that answers with a 2xx, such as `https://example.com/webhooks`. To move it to another host or port in the portal, enter its hidden headers and credentials again.
invalid-enter-again = A hidden value is not passed on to another host or port. Enter it again in place of the stars, or remove it.
field-description = Description (optional)
field-description-hint = A reminder of what it is for.
field-types = Event types (optional)
field-types-hint = Separate them with commas; `order.*` is a whole family. Leave it empty to get every event.
choose-none = Choose none to get every event, including types that are added later.
field-other-types = Other types (optional)
field-other-types-hint = Separate them with commas; `order.*` is a whole family.
field-email = Email for notices (optional)
field-email-hint = We write to this address when deliveries fail permanently or the endpoint is suspended.
field-headers = Custom headers (optional)
field-headers-hint = One per line, as `Name: value`. Values are never shown again; leave the stars to keep a value.
part-narrow = Narrow the events
field-channels = Channels
field-channels-hint = Up to ten, separated by commas. If you enter any, you get only the events that have one of them.
field-filter = Filter
field-filter-hint = An Amazon EventBridge pattern over the whole event, such as `{"{"}"data": {"{"}"total": [{"{"}"numeric": [">", 100]{"}"}]{"}"}{"}"}`.
part-auth = Basic authentication or OAuth 2
field-username = User name
field-username-hint = For basic authentication. It is never shown again; leave the stars to keep it.
field-password = Password
field-password-hint = It is never shown again.
field-token-url = Token address
field-token-url-hint = For OAuth 2 client credentials, in place of a user name.
field-client-id = Client id
field-client-id-hint = The id that your token server gave us.
field-client-secret = Client secret
field-client-secret-hint = It is never shown again.
field-scope = Scope
field-scope-hint = Optional. Separate several with spaces.
field-token-params = Token parameters
field-token-params-hint = Optional. One a line, such as `audience=https://api.example.com`. They stay visible, so put no secret here.
part-tls = Timeout and TLS
field-timeout = Timeout in seconds
field-timeout-hint = From 1 to 30. Leave it empty for the default.
field-certificate = Client certificate
field-certificate-hint = For mutual TLS, in PEM. Leave the stars to keep it.
field-private-key = Private key
field-private-key-hint = The client certificate’s key, in PEM. It is never shown again.
field-authority = Your own authority
field-authority-hint = In PEM, if no public certificate authority issued your server’s certificate. For a self-signed certificate, enter the certificate itself.
part-aws = Send to AWS instead
field-role-arn = IAM role
save = Save changes
cancel = Cancel
pause = Pause
pause-effect = Its deliveries are held, and use none of their attempts. Resuming sends them.
pause-endpoint = Pause endpoint
pause-until = Until, if it is to resume by itself
disable = Disable
disable-effect = Its deliveries fail without being sent, also those that are held. You can recover them after you resume.
disable-endpoint = Disable endpoint
delete = Delete
delete-effect = Its pending deliveries are cancelled.
role-arn-help = For an SQS queue, an SNS topic or an EventBridge bus, give its ARN in place of the URL. This role must be able to send to it, and must trust the AWS account `{ $account }` only with the external id `{ $id }`.
invalid-header-line = Each line must look like `Name: value`.
invalid-header-twice = A header is given twice.
done-added = The endpoint is added. Its secret is under Signing, and a test event will show whether it works.
done-saved = Your changes are saved.

## portal/endpoint_head

is-suspended = This endpoint is suspended
is-suspended-next = Nothing is sent to it. Fix the server or change the address, then resume it.
is-paused = This endpoint is paused
paused-holds =
    { $n ->
        [one] Deliveries are held, and resuming sends them. One that is held for a day fails.
       *[other] Deliveries are held, and resuming sends them. One that is held for { $n } days fails.
    }
resumes-at = It resumes by itself:
is-disabled = This endpoint is disabled
is-disabled-next = Nothing is sent to it until you resume it.
tenant-is-paused = All webhooks of this account are paused
resume-tenant = Resume tenant
pause-tenant = Pause tenant
pause-tenant-effect = All deliveries of this tenant are held, and use none of their attempts. Resuming sends them.
inactive-misses = Its deliveries fail meanwhile, and you can recover them afterwards.
resume = Resume
breaker-open = Deliveries are held back after { $n } failures in a row
breaker-why = The circuit breaker is open, to give your server time to recover. We try one delivery at a time, and send the rest after the first success.
fixed = It’s fixed, send now
suspended-gone = It answered 410 Gone.
suspended-failing = Every attempt has failed for five days.
is-ordered = The events of one subject are sent one at a time, in order

## portal/endpoints

endpoints-lead = The addresses where { $product } sends your events.
egress = For your firewall: requests come from `{ $addresses }`.
add-endpoint = Add endpoint
welcome = Get events on your own server
step-add = Add an endpoint
step-add-how = Give an HTTPS address and choose the events it gets.
step-verify = Verify signatures
step-verify-how = Copy its secret and a few lines of code in your language.
step-test = Send a test
step-test-how = See what was sent and how your server responded.
events = Events
added = Added
n-types = { $n } types
all-events = All events
recent-deliveries = Recent deliveries
view-all = View all
one-off-signing = Events sent to an address that you gave with a single request are signed with another secret:
account-secret = Your account’s secret
finding-undeliverable =
    { $n ->
        [one] { $n }{ $more } delivery has failed, and will not be tried again unless you ask
       *[other] { $n }{ $more } deliveries have failed, and will not be tried again unless you ask
    }
finding-retrying =
    { $n ->
        [one] { $n }{ $more } delivery is failing, and will be retried
       *[other] { $n }{ $more } deliveries are failing, and will be retried
    }
finding-held =
    { $n ->
        [one] { $n }{ $more } delivery is held back
       *[other] { $n }{ $more } deliveries are held back
    }
signing = Signing
settings = Settings
none = None
for-about = For about { $span }
done-tested = A test event was queued. Its result appears below.
done-paused = The endpoint is paused.
done-unpaused = The endpoint is active again.
done-disabled = The endpoint is disabled.
done-tenant-paused = The tenant is paused.
done-tenant-resumed = The tenant is no longer paused.
done-hastened = What was waiting is being sent now.
done-resumed = The endpoint is active again. What it missed is sent only if you ask for it here.
done-deleted = The endpoint is deleted.

## portal/event_type

version = Version
deprecated = deprecated
type-is-deprecated = This version is deprecated. It is still delivered, but plan to move away from it.
type-is-thin = Deliveries of this type carry no data. Fetch the resource when one arrives.
example = Example data
schema = Schema
no-example = No example or schema
no-example-hint = This version has only its description.

## portal/event_types

event-types-lead = The events that you can subscribe to.
no-types = No event types are described yet
no-types-hint = An endpoint gets every event unless you name the types that it wants.
description = Description

## portal/feed

feed-lead = Poll for your events instead of receiving webhooks, or to catch up on missed ones. Send a token as `Authorization: Bearer`.
make-token = Make a token
copy-it-now = Copy it now. It is not shown again:
address = Address
no-tokens = No tokens
no-tokens-hint = A token reads all of your events, and nothing else, until it is revoked.
token = Token
revoke = Revoke
done-revoked = The token is revoked.
revoke-question = Revoke this token?
revoke-warning = Requests to the feed with `{ $id }` will be refused. This cannot be undone.

## portal/job

job-goes-on = The job continues if you leave this page.
job-failed = The job stopped before it finished. Start it again to do the rest.
job-all-arrived = All of them have arrived.
progress = Progress
job-not-sent = Did not arrive
job-withdrawn = Events withdrawn
job-replayed = Published
job-skipped = Skipped
job-unknown = Not known
job-pending = Still on their way
see-them = See them
job-failed-again = Failed again
see-why = See why
started = Started
id = Id
job-overview = The overview shows what still needs attention.
job-recovery = Recovery
job-recovery-hint = Deliveries queued again
job-cancellation = Cancellation
job-cancellation-hint = Records processed
job-backfill = Backfill
job-backfill-hint = Events queued
job-replay-of-rows = Replay of rows set aside
job-replay-of-rows-hint = Rows tried
job-replay = Replay
job-replay-hint = Events queued again
job-recheck = Recheck of refused requests
job-recheck-hint = Requests that passed
job-incomplete = Done, with gaps
job-not-kept =
    { $n ->
        [one] At least { $n } refused request of the last week was not kept, so no recheck can bring it back. Ask the provider to send it again.
       *[other] At least { $n } refused requests of the last week were not kept, so no recheck can bring them back. Ask the provider to send them again.
    }
job-erasure-of-a-subject = Erasure of a subject
job-erasure-of-a-subject-hint = Records processed
job-erasure-of-a-tenant = Erasure of a tenant
job-erasure-of-a-tenant-hint = Records processed
job-erasure-of-a-source = Erasure of a source
job-erasure-of-a-source-hint = Records processed
job-other = Upkeep
job-other-hint = Records processed
job-handed-on = Handed on
job-cancelled = Cancelled
job-cancelled-hint = They will not be sent.
job-withdrawn-hint = They have left the feed, and no backfill sends them.
job-replayed-hint = They are back in the outbox.
job-skipped-hint = These needed nothing: they had already arrived, were on their way, or match no endpoint or route.
job-unknown-hint = They have been erased since, or there are too many to look up.
job-still-refused =
    { $n ->
        [one] { $n }{ $more } kept request has not passed. It is forged, or the secret or a setting is still wrong.
       *[other] { $n }{ $more } kept requests have not passed. They are forged, or the secret or a setting is still wrong.
    }
job-leads-to-a-tenant = This source’s routes lead to a tenant. Its list of events shows whether each has reached that tenant’s endpoints.
job-last-look = Everything that was found is erased. In four minutes Ulak searches once more, for events that were too new to be found.
job-subject = Subject or tag
job-subject-hint = Only the events of one subject or tag. The job does not record which one.

## portal/recover

recover = Recover deliveries
recover-lead = Resend failed deliveries. The times are when their events were published. Leave a field empty for no limit. Test events are not resent.
recover-everything = All active endpoints and one-off addresses
recover-urls = One-off addresses (webhook_url)
recover-retrying = Also deliveries that are waiting for a retry
recount = Count again
count-is-stale = The selection has changed. Count again first.
recover-inactive = { $url } is not active, so nothing is sent to it.
open-endpoint = Open the endpoint
recover-nothing = There is nothing to recover
recover-nothing-hint = No failed delivery that can still be sent matches these choices. Held deliveries are sent automatically.
recover-count =
    { $n ->
        [one] { $n }{ $more } delivery will be sent
       *[other] { $n }{ $more } deliveries will be sent
    }
recover-split = Failed: { $failed }. Waiting for a retry: { $retrying }.
count-stopped = The count stopped early. All matching deliveries will be sent.
recover-all-tenants = This covers all tenants. Those whose endpoint is not active will fail again.
recover-start = Send them

## portal/selection

selection-types = Event types, separated by commas
backfill-again = Also events that it has already received
selection-count = Count
selection-widen = Nothing matches these choices. Widen them, and count again.
selection-stopped = The count stopped early. The action covers everything that matches.

## portal/signing

account-secret-lead = It signs events that are sent to an address you gave with a single request.
signing-secret = Signing secret
public-key = Public key
hide = Hide
reveal-secret = Reveal secret
show-public-key = Show public key
rotating = A rotation is under way
rotating-until = Install the new secret before the old one stops signing:
installed = I have installed the new secret
rotate = Rotate
rotate-effect = Both secrets sign for a while, so you can switch without missing an event.
secret-is-shared = All your endpoints share this secret.
old-secret = What happens to the old secret
rotate-secret = Rotate secret
verify = Verify each request
language = Language
signing-timestamped = `Webhook-Signature` holds an HMAC-SHA256 of the timestamp, a dot and the body.
skip-repeats = An event may come twice, so skip a `{ $header }` that you have handled.
signing-prefixed = `{ $prefix }-Signature` holds the timestamp and an HMAC-SHA256 of it, a dot and the body.
signing-standard = Requests follow Standard Webhooks, so its libraries verify them too.
signing-svix = Requests follow Standard Webhooks under both the `webhook-*` and the `svix-*` header names, so the libraries of either verify them.
signing-ed25519 = The signature is Ed25519, marked `v1a`, which not every library reads. The public key is all that you need.
node = Node
python = Python
go = Go
php = PHP
done-rotated = The secret is rotated. Reveal the new one and install it.
done-activated = The rotation is finished. Only the new secret signs now.

## portal/unframed

unframed = Open it in a tab of its own
unframed-why = This browser does not let the webhook settings keep you signed in inside another site.
open-settings = Open the webhook settings

## problem

back-to-start = Back to the start

## rules

invalid-long = This is too long. The limit is { $most }.
invalid-range = Enter a number from { $least } to { $most }.
invalid-many = There are too many. The limit is { $most }.
invalid-empty = Fill this in.
invalid-name = This is not a valid name.
invalid-json = This is not JSON. Look at line { $line }, column { $column }.
invalid-type = “{ $type }” is not an event type. Write it like `order.paid`, or `order.*` for a family.
invalid-types = Enter the provider’s types, separated by commas. A `*` is allowed only at the end.
invalid-type-hidden = The type `{ $type }` is not offered to you.
invalid-email = Enter an email address, such as `ops@example.com`.
invalid-url = Enter a whole address, such as `https://example.com/webhooks`.
invalid-not-https = The address must start with `https://`.
invalid-url-credentials = Leave the user name and password out of this address.
invalid-not-public = The address must be a public one, which the internet can reach.
invalid-past = That time has passed. Enter a later one.
invalid-filter = This is not a valid filter.
invalid-arn = Enter the ARN of an SQS queue, an SNS topic or an EventBridge bus.
invalid-role = This role cannot be used.
invalid-role-without-arn = A role is used only with an ARN in place of the URL. Give one, or clear the role.
invalid-role-open = The role can be assumed without your external id. Make its trust policy require that id.
invalid-role-blind = The role is not allowed to look up the bus. Allow it `events:DescribeEventBus`.
invalid-no-bus = There is no event bus with this ARN.
invalid-with-aws = This cannot be used with a queue, a topic or a bus.
invalid-many-endpoints = The limit of { $most } endpoints is reached. Delete one first.
invalid-script-moved = This endpoint has a script of ours, so only we can move it to another host.
invalid-two-authorizations = Use either an `Authorization` header or the authentication settings.
invalid-part-of-oauth = OAuth 2 needs a token address, a client id and a client secret. Give all three, or clear its other fields.
invalid-nothing-to-keep = There is no stored value to keep. Type the value instead of the stars.
invalid-colon = A user name cannot hold a colon.
invalid-params = These parameters cannot be sent.
invalid-many-headers = There are too many headers, or they are too long. The limit is { $most } headers.
invalid-header = The header `{ $name }` cannot be set like this.
invalid-header-name = Enter the name of a header, such as `X-Api-Key`.
invalid-pem-cut = This was cut short. Paste all of it, with its first and last line.
invalid-expired = This certificate has expired.
invalid-half-identity = A client certificate and its private key go together. Give both.
invalid-certificate = This is not a usable certificate in PEM.
invalid-private-key = This is not a usable private key in PEM. It must have no passphrase.
invalid-other-key = This key does not belong to the certificate.
invalid-for-provider = This does not fit the chosen provider.
invalid-key-without-arn = A key is used only with the ARN of your own secret.
invalid-region = It must be in the stack’s Region, { $region }.
invalid-query-name = Give the names of query parameters, with commas between them.
invalid-secret-size = The secret is empty or too long.
invalid-secret-arn = Enter the whole ARN of a secret in Secrets Manager.
invalid-secret-unreadable = This secret cannot be read. Add it to the stack’s `ExtraSecretArns`.
invalid-secret-key = Name the key that holds the value inside your key/value secret.
invalid-secret-form = This is not in the format of this provider’s secrets.
invalid-secret-revoked = This secret has been revoked, and cannot be set again.
invalid-many-secrets = Five secrets are in use already. Wait for an old one to end, or revoke the old ones at once.
invalid-pointer = Enter a JSON pointer, such as `/data/customer`.
invalid-ip = Enter addresses or ranges, such as `203.0.113.0/24`.
invalid-no-claims = Anyone can get a token from this issuer. Name the claims that tell your sender from the others, with `ulak apply` or the API.
invalid-topic = Enter the ARNs of SNS topics, one a line.
invalid-target = Enter a queue’s URL, the ARN of a topic or a bus, or `tenant:acme`. For an HTTP server, use “Put Ulak in front of a handler” under Sources.
invalid-own-queue = That is one of Ulak’s own queues.
invalid-many-targets = One event could go to more than { $most } targets.
invalid-no-subjects = This source does not say where the subject is. Set that in its settings.
invalid-id-reused = Another event has this id. Publish it under a new one.
warning-role = The role could not be assumed. It must trust the AWS account `{ $account }` with the external id `{ $id }`.
warning-prefix = The header prefix is not used with this kind of signature.
warning-no-mail = No mail is sent yet, because sending mail has not been set up.
warning-unknown-type = `{ $type }` matches no type in the catalogue, so it may be misspelt.
warning-deprecated = `{ $type }` is deprecated.
warning-unknown-field = No event is known to have `{ $path }`, so the filter may drop them all. An event’s own fields are under `data`.
warning-no-tenant = There is no tenant `{ $tenant }` yet. Add it, and give it an endpoint.
warning-short-token = The token in the address is this source’s only credential, and is short enough to guess.
warning-no-id = The scheme names no event id, so equal bodies count as one event.
warning-unreachable = No event reaches route { $number }, because an earlier route takes them all.

## console/handler

add-handler = Put Ulak in front of a handler
add-handler-lead = Ulak takes the provider’s requests and passes them on to your handler with the same body and signature, with retries and a history.
field-handler-url = Your handler’s URL
field-handler-url-hint = Where the provider sends today. If the provider signs a time, as Stripe does, the handler must allow for late retries.
set-it-up = Set it up
done-handler = It is set up. At the provider, replace your handler’s address with the one below.

## console/usage

usage = Usage
usage-lead = The last 30 days, of all tenants unless you name a tenant or a source. Days are in UTC, and test events are not counted.
usage-received = Events received
usage-published = Events published
usage-delivered = Deliveries that arrived
usage-failed = Deliveries that failed
usage-day = Day
usage-open = Not final yet
usage-at-least = At least this much so far
usage-cut = There are more rows than this page can read, so its counts are too low. Enter a tenant, or run `ulak usage`.
no-usage = Nothing was counted
no-usage-hint = Events appear here once they are published or received.
show = Show

## portal/trial

trial = What it takes
trial-lead = See which events this endpoint would receive. You can try another filter here, without sending or saving anything.
try-it = Try it on recent events
save-filter = Save this filter
trial-recent = Your recent events
trial-examples = The types’ examples
trial-no-events = There are no recent events to try
trial-no-events-hint = Those that carry no data, and erased ones, are left out.
would-be-sent = Would be sent
would-be-filtered = Would not be sent: the filter
would-not-be-taken = Would not be sent: type or channel
only-as-a-test = As a real event, this would not be sent
only-as-a-test-hint = Test events are always sent, but this one does not match the endpoint’s types or filter.
